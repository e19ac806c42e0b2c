"""IBM Quantum without the network. Only the HTTP client and the log-in are replaced."""

import json
from functools import cache
from pathlib import Path

import qiskit_ibm_runtime
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor import version_2_0 as schema
from qiskit.providers.exceptions import QiskitBackendNotFoundError
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.executor.executor import QUANTUM_PROGRAM_PARAMS_CONVERTERS
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.utils import validate_isa_circuits

from qknn_qiskit import ibm
from support.cloud import Ledger

_STATES = {"queued": "Queued", "done": "Completed", "failed": "Failed", "cancelled": "Cancelled"}
TOKEN = "dummy-ibm-token"
_manila = cache(FakeManilaV2)


def program_of(job):
    converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[job["params"]["schema_version"]]
    return converter.decoder(converter.model.model_validate(job["params"]))[0]


def seconds_of(job):
    """The bill for a job, by the formula in IBM's guide, from what the service received."""
    program = program_of(job)
    (item,) = program.items
    length = item.circuit.estimate_duration(_manila().target)
    return 2 + (250e-6 + length) * len(item.circuit_arguments) * program.shots


class Client:
    _instance = "instance"

    def __init__(self, ledger):
        self.ledger = ledger

    def backend_properties(self, name, **_):
        """Manila's, but for the readout errors, by qubit, that the setting "readout" holds."""
        properties = json.loads((Path(_manila().dirname) / _manila().props_filename).read_text())
        for qubit, error in json.loads(self.ledger.holds("readout") or "{}").items():
            next(e for e in properties["qubits"][int(qubit)] if e["name"] == "readout_error")["value"] = error
        return properties

    def create_session(self, backend, instance, max_time, mode):
        self.ledger.hold("batches", self.ledger.holds("batches") + "(")
        return {"id": f"{mode}{len(self.ledger.holds('batches'))}"}

    def close_session(self, session_id):
        self.ledger.hold("batches", self.ledger.holds("batches") + ")")

    def backend_status(self, name):
        status = {"operational": not self.ledger.holds("offline"), "pending_jobs": 0, "status_msg": "active"}
        return {"backend_name": name, "backend_version": "1", **status}

    def program_run(self, backend_name, params, job_tags, max_execution_time, session_id=None, **_):
        if self.ledger.strikes("throttle"):
            raise RequestsApiError("Too many requests", 429)
        if self.ledger.strikes("refuse"):
            raise RequestsApiError("Not allowed", 403)
        job = {"backend": backend_name, "params": params, "tags": job_tags, "limit": max_execution_time}
        number = self.ledger.accept(job | {"batch": session_id})
        if self.ledger.strikes("lose-answer"):
            raise RequestsApiError("Gateway timeout", 504)
        return {"id": f"job{number}", "backend": backend_name}

    def job_get(self, job_id, **_):
        number = int(job_id.removeprefix("job"))
        if self.ledger.state(number) == "gone":
            raise RequestsApiError("Job not found", 404)
        state = {"status": _STATES[self.ledger.state(number)], "reason": "the fridge warmed up"}
        backend = self.ledger.job(number)["backend"]
        return {"id": job_id, "backend": backend, "program": {"id": "executor"}, "state": state}

    def job_metadata(self, job_id):
        number = int(job_id.removeprefix("job"))
        seconds = seconds_of(self.ledger.job(number)) * float(self.ledger.holds("slowdown") or 1)
        status = "complete" if self.ledger.state(number) == "done" else "pending"
        return {"usage": {"status": status, "qpu_charge_time_seconds": seconds}}

    def cloud_usage(self):
        left = self.ledger.holds("seconds-left")
        return {"usage_limit_seconds": 600, "usage_consumed_seconds": 600 - int(left)} if left else {}

    def jobs_get(self, job_tags, **_):
        if self.ledger.strikes("hide-jobs"):
            raise RequestsApiError("Service unavailable", 503)
        found = [n for n, job in enumerate(self.ledger.jobs) if set(job_tags) <= set(job["tags"])]
        return {"jobs": [self.job_get(f"job{number}") for number in found], "count": len(found)}

    def job_cancel(self, job_id):
        self.ledger.set_state(int(job_id.removeprefix("job")), "cancelled")

    def job_results(self, job_id):
        number = int(job_id.removeprefix("job"))
        if self.ledger.state(number) != "done":
            return ""
        program = program_of(self.ledger.job(number))
        (item,) = program.items
        validate_isa_circuits([item.circuit], _manila().target)
        sampler = SamplerV2.from_backend(AerSimulator(), seed=number + 1)
        (result,) = sampler.run([(item.circuit, item.circuit_arguments)], shots=program.shots).result()
        registers = {
            name: CompressedTensorModel.from_numpy(bits.to_bool_array(order="little"))
            for name, bits in result.data.items()
        }
        return schema.QuantumProgramResultModel(
            data=[{"results": registers, "metadata": {}}],
            metadata={"chunk_timing": []},
            passthrough_data=self.ledger.job(number)["params"]["quantum_program"]["passthrough_data"],
            semantic_role="sampler_v2",
        ).model_dump_json()


class Service(QiskitRuntimeService):
    """An account with two devices shaped like Manila. The file `quietest` names the least busy."""

    def __init__(self, ledger):
        self._active_api_client = Client(ledger)
        self._api_clients = {"instance": self._active_api_client}
        self._channel, self._backend_instance_groups = "ibm_quantum_platform", []
        self._devices, self._account = {}, {"token": TOKEN}
        for name in ("ibm_east", "ibm_west"):
            configuration = _manila().configuration()
            configuration.backend_name = name
            self._devices[name] = IBMBackend(configuration, self, self._active_api_client, "instance")

    def backends(self):
        return list(self._devices.values())

    def backend(self, name, **_):
        if name not in self._devices:
            raise QiskitBackendNotFoundError(name)
        return self._devices[name]

    def least_busy(self, **_):
        quietest = self._active_api_client.ledger.folder / "quietest"
        return self._devices[quietest.read_text() if quietest.exists() else "ibm_east"]

    def _create_backend_obj(self, name, **_):
        return self._devices[name]

    def _check_instance_usage(self):
        pass


def log_in(folder, set_attribute=setattr):
    set_attribute(qiskit_ibm_runtime, "QiskitRuntimeService", lambda: Service(Ledger(folder)))
    ibm._connect.cache_clear()
