"""Each kind of local SDK object that `backend=` takes. Making one skips the test where its SDK is absent."""

from pytest import importorskip as sdk


def noisy_aer():
    noise = sdk("qiskit_aer.noise")
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.4, 2), ["cx"])
    return sdk("qiskit_aer").AerSimulator(noise_model=model)


def noisy_braket():
    circuits, noise = sdk("braket.circuits"), sdk("braket.circuits.noise_model")
    model = noise.NoiseModel().add_noise(circuits.noises.BitFlip(0.3), noise.GateCriteria(circuits.gates.Ry))
    return sdk("braket.devices").LocalSimulator("braket_dm", noise_model=model)


def virtual_machine():
    create = sdk("cirq_google.engine").create_default_noisy_quantum_virtual_machine
    return create("rainbow", simulator_class=sdk("cirq").DensityMatrixSimulator).get_sampler("rainbow")


SDK_OBJECTS = {
    "aer": lambda: sdk("qiskit_aer").AerSimulator(),
    "noisy aer": noisy_aer,
    "ibm fake": lambda: sdk("qiskit_ibm_runtime.fake_provider").FakeManilaV2(),
    "braket": lambda: sdk("braket.devices").LocalSimulator(),
    "noisy braket": noisy_braket,
    "cirq": lambda: sdk("cirq").Simulator(),
    "noisy cirq": lambda: sdk("cirq").DensityMatrixSimulator(noise=sdk("cirq").depolarize(0.2)),
    "virtual machine": virtual_machine,
    "default.qubit": lambda: sdk("pennylane").device("default.qubit"),
    "default.mixed": lambda: sdk("pennylane").device("default.mixed", wires=3),
    "lightning": lambda: sdk("pennylane").device("lightning.qubit"),
    "lightning with wires": lambda: sdk("pennylane").device("lightning.qubit", wires=3),
}
