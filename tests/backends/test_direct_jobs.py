"""Billable Cirq samplers and PennyLane devices, which have no job ids to come back to."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from qknn_core import QKNNClassifier, QuantumKernel, track
from qknn_core.errors import BackendError, BudgetError, InputError
from support.devices import rows

(X, Y), (QUERIES, _) = rows(12, 1), rows(9, 1, seed=1)


class Meter:
    """Bills each call, and loses the connection before one of them."""

    def __init__(self, fail_at=None):
        self.fail_at, self.circuits = fail_at, []

    def bill(self, circuits):
        if len(self.circuits) == self.fail_at:
            self.fail_at = None
            raise ConnectionError("the line went dead")
        self.circuits.append(circuits)


def cirq_device(meter, target):
    cirq = pytest.importorskip("cirq")

    class Sampler(cirq.Sampler):
        def run_sweep(self, program, params, repetitions=1):
            meter.bill(len(params))
            return cirq.Simulator(seed=len(meter.circuits)).run_sweep(program, params, repetitions)

    (sampler := Sampler()).target = target
    return sampler


def pennylane_device(meter, target):
    qml = pytest.importorskip("pennylane")

    class Device(qml.devices.DefaultQubit):
        def execute(self, circuits, execution_config=None):
            meter.bill(len(circuits))
            return super().execute(circuits, execution_config)

    (device := Device(seed=0)).target = target
    return device


@pytest.fixture(params=[cirq_device, pennylane_device])
def device(request):
    return request.param


def model_on(device, budget=10**5, **settings):
    return QKNNClassifier(1, distance="inversion", backend=device, shots=8, budget=budget, **settings).fit(
        X, Y
    )


def test_a_lost_connection_loses_no_paid_result_and_probabilities_are_free(device):
    meter = Meter(fail_at=2)
    plan = (model := model_on(device(meter, "east"))).plan(QUERIES)
    with pytest.raises(BackendError, match=r"the line went dead.*Run again"):
        model.predict(QUERIES)
    predicted = (model := model_on(device(meter, "east"))).predict(QUERIES)
    assert_array_equal(model.predict_proba(QUERIES).argmax(axis=1), predicted)
    assert (sum(meter.circuits), len(meter.circuits)) == (plan.circuits, plan.jobs)


def test_another_device_of_the_same_class_never_gets_those_results(device):
    for target in ("east", "west"):
        with track() as usage:
            model_on(device(Meter(), target), random_state=0, search="exhaustive").predict(QUERIES[:1])
        assert usage.circuits == len(X)


def test_a_budget_that_cannot_be_counted_is_refused(device):
    with pytest.raises(BudgetError, match="give the budget in shots"):
        model_on(device(Meter(), "east"), "$50").predict(QUERIES)


def test_jobs_for_google_keep_to_its_limits(monkeypatch):
    pytest.importorskip("cirq_google")
    from cirq_google.engine import engine_validator

    kernel = QuantumKernel(backend="cirq:device=rainbow", distance="inversion", shots=100_000, scaler=None)
    most = engine_validator.MAX_TOTAL_REPETITIONS // 100_000
    assert [kernel.fit(np.zeros((n, 1))).plan([[0.5]]).jobs for n in (most, most + 1)] == [1, 2]
    monkeypatch.setattr("qknn_cirq.devices._GOOGLE_MOMENTS", 5)
    with pytest.raises(InputError, match="moments"):
        kernel.set_params(distance="swap_test").fit([[0.0]]).plan([[0.5]])
