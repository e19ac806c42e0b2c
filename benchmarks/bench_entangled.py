"""Fidelity matrices of entangled encodings, and sampled swap tests, beside the SDKs' own tools."""

from functools import partial

import numpy as np
from joblib import Parallel, delayed
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import zz_feature_map
from qiskit_aer import AerSimulator
from qiskit_machine_learning.kernels import FidelityStatevectorKernel

from harness import row, scaled_split, section, synthetic, timed
from qknn_core import QKNNClassifier, QuantumKernel


def kernel(encoder, train, queries):
    return QuantumKernel(encoder, scaler=None).fit(train).transform(queries)


def lightning_states(entanglement, X):
    from pennylane_lightning.lightning_qubit_ops import StateVectorC128

    n = X.shape[1]
    pairs = [(i, j) for i in range(n) for j in range(i + 1, n if entanglement == "full" else min(n, i + 2))]
    vector, states = StateVectorC128(n), np.empty((len(X), 2**n), dtype=complex)
    for x, state in zip(X.tolist(), states, strict=True):
        vector.resetStateVector()
        for _ in range(2):
            for i in range(n):
                vector.Hadamard([i], False, [])
                vector.RZ([i], False, [2 * x[i]])
            for i, j in pairs:
                vector.IsingZZ([i, j], False, [2 * (np.pi - x[i]) * (np.pi - x[j])])
        vector.getState(state)
    return states


def lightning_zz(entanglement, train, queries, processes):
    parts = np.array_split(np.vstack([train, queries]), processes)
    found = Parallel(processes)(delayed(lightning_states)(entanglement, part) for part in parts)
    left, right = np.split(np.vstack(found) if processes > 1 else found[0], [len(train)])
    return np.abs(right.conj() @ left.T) ** 2


def qiskit_ml_zz(entanglement, train, queries):
    feature_map = zz_feature_map(train.shape[1], reps=2, entanglement=entanglement)
    return FidelityStatevectorKernel(feature_map=feature_map).evaluate(queries, train)


def zz_matrices():
    section("`zz` fidelity matrix, 275 x 1097, 2 repeats")
    for entanglement, n in [
        ("linear", 4),
        ("linear", 10),
        ("linear", 14),
        ("full", 4),
        ("full", 10),
        ("full", 14),
    ]:
        X, _ = synthetic(1372, n)
        data = X[:1097], X[1097:]
        ours, matrix = timed(partial(kernel, f"zz:entanglement={entanglement}", *data))
        runs = [timed(partial(lightning_zz, entanglement, *data, processes), 3) for processes in (1, 2)]
        peers = [("PennyLane Lightning, driven directly", min(runs, key=lambda run: run[0]), 2)]
        if n <= 10:  # beyond, it takes minutes
            run = timed(partial(qiskit_ml_zz, entanglement, *data), patience=2)
            peers.append(("Qiskit ML statevector kernel", run, 50))
        for peer, (theirs, expected), target in peers:
            np.testing.assert_allclose(matrix, expected, atol=1e-10)
            row(f"{n} qubits, {entanglement}", ours, peer, theirs, target)


def aer_swap_tests(left, right):
    n = left.shape[1]
    angles, circuit = ParameterVector("a", 2 * n), QuantumCircuit(2 * n + 1, 1)
    circuit.h(range(2 * n + 1))
    for qubit, angle in enumerate(angles):
        circuit.rz(angle, qubit + 1)
    for qubit in range(n):
        circuit.cswap(0, 1 + qubit, 1 + n + qubit)
    circuit.h(0)
    circuit.measure(0, 0)
    binds = dict(zip(angles, np.pi * np.hstack([left, right]).T, strict=True))
    simulator = AerSimulator(max_parallel_experiments=0)
    return simulator.run(circuit, parameter_binds=[binds], shots=1024).result().get_counts()


def sampled_swap_tests():
    section("Banknote, 1024-shot swap test on every pair (time per pair)")
    train, queries, labels, _ = scaled_split("banknote")
    model = QKNNClassifier(shots=1024, search="exhaustive")
    ours, _ = timed(lambda: model.fit(train, labels).predict(queries))
    theirs, _ = timed(lambda: aer_swap_tests(queries[:1].repeat(len(train), axis=0), train))
    row(
        "275 x 1097 pairs",
        ours / len(train) / len(queries),
        "Aer, 1097 of the pairs",
        theirs / len(train),
        1000,
    )


def aer_mps_fidelities(left, right):
    """One inversion circuit per pair, read by its all-zero amplitude."""
    n = left.shape[1]
    prepare, undo = (zz_feature_map(n, reps=2, entanglement="linear", parameter_prefix=name) for name in "ab")
    circuit = prepare.compose(undo.inverse())
    circuit.save_amplitudes_squared([0])
    binds = dict(zip([*prepare.parameters, *undo.parameters], np.hstack([left, right]).T, strict=True))
    simulator = AerSimulator(method="matrix_product_state", max_parallel_experiments=0)
    result = simulator.run(circuit, parameter_binds=[binds], shots=1).result()
    return [result.data(i)["amplitudes_squared"][0] for i in range(len(left))]


def wide_chains():
    section("Cancer, linear `zz` on 30 qubits (time per pair)")
    train, queries, *_ = scaled_split("breast_cancer")
    ours, matrix = timed(partial(kernel, "zz:entanglement=linear", train, queries))
    theirs, expected = timed(partial(aer_mps_fidelities, queries, train[: len(queries)]))
    np.testing.assert_allclose(matrix.diagonal(), expected, atol=1e-8)
    row(
        "114 x 455 pairs",
        ours / matrix.size,
        "Aer matrix product method, 114 of the pairs",
        theirs / len(queries),
        100,
    )


def main():
    zz_matrices()
    sampled_swap_tests()
    wide_chains()


if __name__ == "__main__":
    main()
