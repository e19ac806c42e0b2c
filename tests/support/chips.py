"""Made-up chips with errors: a toy backend, and the capabilities of a small Braket device."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from qknn_core.chips import NativeGate, rehearse
from qknn_core.interfaces import Chip, ChipBackend, DeviceLimits, Placed


def grid(rows, columns, readout=lambda qubit: (0, 0), coupler=lambda pair: 0, single=0):
    qubits = range(rows * columns)
    pairs = [(q, q + 1) for q in qubits if (q + 1) % columns] + [(q, q + columns) for q in qubits[:-columns]]
    return Chip.reporting(
        {q: readout(q) for q in qubits},
        dict.fromkeys(qubits, single),
        {pair: coupler(pair) for pair in pairs},
    )


@dataclass(eq=False, kw_only=True)
class ToyChip(ChipBackend):
    name = "toy_chip"
    errors: Any = None
    billable: bool = False
    sent: list = field(default_factory=list)

    @property
    def chip(self):
        return self.errors

    @property
    def limits(self):
        return DeviceLimits("toy chip", max(self.errors.readout) + 1, self.billable)

    def run(self, circuit, table, shots, rng):
        assert isinstance(circuit, Placed) and not self.errors.broken_in(circuit)
        self.sent.append((circuit, table, shots))
        gates = [NativeGate(step.qubits, _matrix(step, table)) for step in circuit.gates]
        return rehearse(self.errors, gates, circuit.measured, (len(table), shots), rng)


def _matrix(step, table):
    return block_diag(np.eye(2), step.matrix(table)) if step.controls else step.matrix(table)


def line_capabilities(native=("prx", "cz"), n_qubits=9):
    """Qubits in a line, numbered from 1 as IQM does. The coupler 5-6 is dead."""
    qubits = range(1, n_qubits + 1)

    def header(name):
        return {"braketSchemaHeader": {"name": f"braket.device_schema.{name}", "version": "1"}}

    def fidelity(name, value, **more):
        return {"fidelityType": {"name": name}, "fidelity": value, **more}

    coherence = {name: {"value": 1e-4, "unit": "S"} for name in ("T1", "T2")}
    singles = {
        q: coherence
        | {
            "oneQubitFidelity": [
                fidelity("RANDOMIZED_BENCHMARKING", 0.998),
                fidelity("READOUT", 0.98 - q / 400),
            ]
        }
        for q in qubits
    }
    doubles = {
        f"{q}-{q + 1}": {
            "twoQubitGateFidelity": [fidelity("RB", 0.5 if q == 5 else 0.99, gateName=native[-1].upper())]
        }
        for q in qubits[:-1]
    }
    program = {"supportedOperations": ["rx", "ry", "rz", "cnot"], "supportedPragmas": ["verbatim"]}
    program["supportedResultTypes"] = [{"name": "Probability", "minShots": 1, "maxShots": 2000}]
    actions = {"program": program, "program_set": {"maximumExecutables": 7, "maximumTotalShots": 14_000}}
    graph = {q: [str(other) for other in (q - 1, q + 1) if other in qubits] for q in qubits}
    capabilities = header("iqm.iqm_device_capabilities") | {
        "service": header("device_service_properties")
        | {"executionWindows": [], "shotsRange": [1, 2000], "deviceCost": {"price": 0.001, "unit": "shot"}},
        "action": {
            (kind := f"braket.ir.openqasm.{name}"): {"version": ["1"], "actionType": kind, **action}
            for name, action in actions.items()
        },
        "deviceParameters": {},
        "paradigm": header("gate_model_qpu_paradigm_properties")
        | {
            "connectivity": {"fullyConnected": False, "connectivityGraph": graph},
            "qubitCount": n_qubits,
            "nativeGateSet": native,
        },
        "standardized": header("standardized_gate_model_qpu_device_properties")
        | {"oneQubitProperties": singles, "twoQubitProperties": doubles},
    }
    return json.dumps(capabilities)
