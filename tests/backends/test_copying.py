# ruff: noqa: F401, F811
import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.errors import InputError
from qknn_core.interfaces import Backend
from qknn_core.registry import resolve
from support.cloud import DISTANCES, all_distances, certain_model
from support.sdk_objects import SDK_OBJECTS
from support.services import braket_cloud, ledger

CIRCUIT, TABLE, SHOTS = Circuit(2, [gate("ry", 0, angle=Slot(0)), gate("cx", 0, 1)]), np.ones((1, 1)), 2000


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


def frequencies(backend):
    return backend.run(CIRCUIT, TABLE, SHOTS, np.random.default_rng(0)).mean(axis=1)


@pytest.mark.parametrize("name", SDK_OBJECTS)
def test_a_backend_is_copied_with_its_sdk_object_before_and_after_use(name):
    backend = resolve(Backend, given := SDK_OBJECTS[name]())
    option = "sampler" if backend.name == "cirq" else "device"
    twins = [copy.deepcopy(backend), pickled(backend)]
    expected = frequencies(backend)
    twins += [copy.deepcopy(backend), pickled(backend)]
    for twin in twins:
        assert type(getattr(twin, option)) is type(given) and getattr(twin, option) is not given
        assert twin.limits == backend.limits
        np.testing.assert_allclose(frequencies(twin), expected, atol=6 * np.sqrt(0.5 / SHOTS))
    assert getattr(clone(backend), option) is getattr(backend, option) is given


def test_settings_survive():
    cirq, qml = pytest.importorskip("cirq"), pytest.importorskip("pennylane")
    backend = resolve(Backend, cirq.Simulator(dtype=np.complex128)).set_params(billable=True)
    assert pickled(backend).is_billable
    assert pickled(backend).sampler.simulate(cirq.Circuit()).final_state_vector.dtype == np.complex128
    frequencies(
        backend := resolve(Backend, qml.device("lightning.qubit", wires=["a", "b"], c_dtype=np.complex64))
    )
    assert (pickled(backend).device.wires, pickled(backend).device.c_dtype) == (
        backend.device.wires,
        np.complex64,
    )
    assert backend.device._statevector is not None


def test_an_aws_device_is_pickled_without_its_keys(braket_cloud, monkeypatch, tmp_path):
    import boto3
    from braket.aws import AwsDevice, AwsSession

    from support.braket_service import SETS

    (tmp_path / "keys").write_text("[lab]\naws_access_key_id=lab\naws_secret_access_key=hunter2\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    for profile, key in ((None, "dummy"), ("lab", "lab")):
        session = AwsSession(boto3.Session(profile_name=profile), default_bucket="mine")
        backend = resolve(Backend, AwsDevice(SETS, session)).set_params(circuits_per_job=5)
        assert b"hunter2" not in pickle.dumps(backend)
        twin = pickled(backend)
        assert twin.limits == backend.limits and twin.device.aws_session.default_bucket() == "mine"
        assert twin.device.aws_session.boto_session.get_credentials().access_key == key
    np.testing.assert_array_equal(all_distances(certain_model(twin)), DISTANCES)

    backend = resolve(Backend, AwsDevice(SETS, AwsSession(boto3.Session("id", "hunter2"))))
    assert copy.deepcopy(backend).device is backend.device
    with pytest.raises(InputError, match="keys are never pickled"):
        pickle.dumps(backend)
