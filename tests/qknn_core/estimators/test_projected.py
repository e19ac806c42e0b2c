import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.utils.estimator_checks import parametrize_with_checks

from qknn_core import QSVC, ProjectedFeatures, QuantumKernel, track
from qknn_core.errors import BudgetError, InputError
from support.devices import QueuedDevice, rows, toy

X = rows(6, 3)[0]
CHAIN = "zz:entanglement=linear,span=1"


@parametrize_with_checks([ProjectedFeatures("iqp:entanglement=linear", 2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture
def qiskit():
    return pytest.importorskip("qiskit")


def random_encoding(qiskit, n_qubits, seed, joined):
    """Three layers of random turns by the features, each followed by CX on the pairs in `joined`."""
    rng, x = np.random.default_rng(seed), qiskit.circuit.ParameterVector("x", n_qubits)
    circuit = qiskit.QuantumCircuit(n_qubits)
    for axis in ("ry", "rz", "rx"):
        for qubit in range(n_qubits):
            getattr(circuit, axis)(rng.normal(scale=3) * x[qubit], qubit)
        for pair in joined:
            circuit.cx(*rng.permutation(pair).tolist())
    return circuit


def traced(state, qubits):
    from qiskit.quantum_info import partial_trace

    return partial_trace(state, [qubit for qubit in range(state.num_qubits) if qubit not in qubits])


def by_partial_traces(state, names):
    from qiskit.quantum_info import Pauli

    terms = [name.split() for name in names]
    groups = [tuple(int(factor[1:]) for factor in term) for term in terms]
    reduced = {group: traced(state, group) for group in set(groups)}
    labels = ("".join(factor[0] for factor in reversed(term)) for term in terms)
    return [reduced[g].expectation_value(Pauli(label)).real for g, label in zip(groups, labels, strict=True)]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("n_qubits", "joined"),
    [
        (1, []),
        (3, []),
        (5, [(0, 3), (3, 4), (1, 2)]),
        (4, [(0, 1), (1, 2), (2, 3), (0, 2)]),
        (16, [(q, q + 1) for q in range(0, 16, 2)]),
    ],
)
def test_reduced_states_are_qiskits_partial_traces(qiskit, seed, n_qubits, joined):
    from qknn_qiskit import QiskitEncoder

    circuit, data = random_encoding(qiskit, n_qubits, seed, joined), rows(2, n_qubits, seed=seed)[0]
    model = ProjectedFeatures(QiskitEncoder(circuit), 2, scaler=None)
    found, names = model.fit_transform(data), model.get_feature_names_out()
    assert len(names) == 12 * n_qubits - 9
    for row, features in zip(data, found, strict=True):
        state = qiskit.quantum_info.Statevector(circuit.assign_parameters(row))
        np.testing.assert_allclose(features, by_partial_traces(state, names), atol=1e-10)
    np.testing.assert_array_equal(model.set_params(order=1).transform(data), found[:, : 3 * n_qubits])


def test_a_wide_chain_is_exact(qiskit):
    data = rows(2, 60)[0]
    with track() as usage:
        model = ProjectedFeatures(CHAIN, 2, scaler=None)
        found = dict(zip(model.fit(data).get_feature_names_out(), model.transform(data)[0], strict=True))
    assert "matrix product" in "".join(usage.methods)
    # Two layers reach two qubits to each side, so eight qubits decide the four in their middle.
    for first in (0, 23, 52):
        window = qiskit.circuit.library.zz_feature_map(8, entanglement="linear")
        state = qiskit.quantum_info.Statevector(window.assign_parameters(data[0, first : first + 8]))
        for a, b in ("XY", "ZX", "YY"):
            names = [f"{a}{first + 3} {b}{first + 4}", f"{b}{first + 2}"]
            expected = by_partial_traces(state, [f"{a}3 {b}4", f"{b}2"])
            np.testing.assert_allclose([found[name] for name in names], expected, atol=1e-10)


def test_noisy_reduced_states_are_qiskits(qiskit):
    info, p = qiskit.quantum_info, 0.3
    damping = info.Kraus([np.diag([1, np.sqrt(1 - p)]), np.array([[0, np.sqrt(p)], [0, 0]])])
    state = info.DensityMatrix(qiskit.circuit.library.zz_feature_map(3).assign_parameters(X[0]))
    for qubit in range(3):
        state = state.evolve(damping, [qubit])
    model = ProjectedFeatures("zz", 2, noise=f"amplitude_damping:p={p}", scaler=None).fit(X)
    expected = by_partial_traces(state, model.get_feature_names_out())
    np.testing.assert_allclose(model.transform(X[:1])[0], expected, atol=1e-10)


def test_sampled_trajectories_give_correlations():
    data, options = rows(1, 11)[0], {"encoder": "iqp", "order": 2, "scaler": None, "random_state": 0}
    ideal = ProjectedFeatures(**options).fit_transform(data)
    model = ProjectedFeatures(noise="depolarizing:p=0.15", backend="native:trajectories=200", **options)
    shrunk = ideal * 0.8 ** np.where(np.arange(ideal.size) < 33, 1, 2)
    np.testing.assert_allclose(model.fit_transform(data), shrunk, atol=4 / np.sqrt(200))


@pytest.mark.parametrize("shots", [None, 2500])
@pytest.mark.parametrize("backend", ["native", "qiskit", "cirq", "braket", "pennylane"])
def test_every_backend_gives_the_same_features(backend, shots):
    pytest.importorskip({"native": "numpy", "qiskit": "qiskit_aer"}.get(backend, backend))
    found = ProjectedFeatures(CHAIN, 2, backend=backend, shots=shots, random_state=0).fit(X).transform(X[:1])
    exact = ProjectedFeatures(CHAIN, 2).fit(X).transform(X[:1])
    np.testing.assert_allclose(found, exact, atol=1e-6 if shots is None else 5 / np.sqrt(shots))


@pytest.mark.parametrize("encoder", ["phase", CHAIN])
@pytest.mark.parametrize("order", [1, 2])
def test_mitigated_circuits_give_what_states_do(encoder, order):
    misread = ProjectedFeatures(encoder, order, noise="readout:p=0.05,p1=0.2", mitigate=True)
    exact = ProjectedFeatures(encoder, order).fit_transform(X)
    np.testing.assert_allclose(misread.fit_transform(X), exact, atol=1e-10)


@pytest.mark.parametrize("width", [2, 5])
@pytest.mark.parametrize(("order", "circuits"), [(1, 3), (2, 9)])
def test_a_row_costs_the_same_at_any_width(order, circuits, width):
    data, device = rows(6, width)[0], toy(QueuedDevice, qubits=5)
    model = ProjectedFeatures(CHAIN, order, backend=device, shots=10, budget=60 * circuits)
    plan = model.plan_fit(data)
    with track() as usage:
        model.fit_transform(data)
    assert plan.circuits == usage.circuits == 6 * circuits
    with pytest.raises(BudgetError):
        model.transform(data[:1])


@pytest.mark.parametrize("order", [0, 3, 1.5, True])
def test_other_orders_are_refused(order):
    with pytest.raises(InputError, match="order must be an integer from 1 to 2"):
        ProjectedFeatures(order=order).fit(X)


@pytest.mark.parametrize("distance", ["bloch", "bloch:gamma=0.7"])
def test_the_projected_kernel_is_gaussian_in_qiskits_reduced_states(qiskit, distance):
    circuit = qiskit.circuit.library.zz_feature_map(3)
    states = [qiskit.quantum_info.Statevector(circuit.assign_parameters(row)) for row in X]
    entries = np.array([[traced(state, [qubit]).data for qubit in range(3)] for state in states])
    squares = squareform(pdist(entries.reshape(len(X), -1).view(float), "sqeuclidean"))
    expected = np.exp(-(0.7 if "gamma" in distance else 2 / squares.mean()) * squares)
    model = QuantumKernel("zz", distance=distance, scaler=None)
    np.testing.assert_allclose(model.fit_transform(X), expected, atol=1e-10)
    np.testing.assert_allclose(model.transform(X[:2]), expected[:2], atol=1e-10)


def test_the_projected_kernel_of_equal_rows_is_one():
    np.testing.assert_allclose(QuantumKernel("zz", distance="bloch").fit_transform(np.ones((3, 2))), 1)


def test_the_projected_kernel_classifies_thirty_features(dataset):
    data, model = dataset("breast_cancer"), QSVC("zz:entanglement=linear", distance="bloch")
    assert model.fit(data.X[::2], data.y[::2]).score(data.X[1::2], data.y[1::2]) > 0.92


@pytest.mark.parametrize("noise", ["amplitude_damping:p=0.2", "depolarizing:p=0.3"])
def test_a_noisy_chain_gives_what_density_matrices_do(noise):
    data, model = rows(2, 7)[0], ProjectedFeatures("iqp:entanglement=linear", 2, noise=noise, random_state=0)
    with track() as usage:
        found = model.fit_transform(data)
    assert "matrix product" in "".join(usage.methods)
    expected = model.set_params(backend="native:reference=true").transform(data)
    np.testing.assert_allclose(found, expected, atol=1e-10)
