"""Amazon Braket and S3 on a loopback port, for the real SDK. Tasks run on Braket's local simulator."""

import json
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

from braket.circuits import Circuit
from braket.default_simulator import StateVectorSimulator
from braket.emulation.local_emulator import LocalEmulator
from braket.emulation.passes.circuit_passes import GateValidator
from braket.ir.openqasm import Program

from support.chips import line_capabilities

ION = "arn:aws:braket:us-east-1::device/qpu/mock/ion"
SETS = "arn:aws:braket:us-east-1::device/qpu/mock/sets"
ANALOG = "arn:aws:braket:us-east-1::device/qpu/mock/analog"
TIMED = "arn:aws:braket:::device/quantum-simulator/mock/timed"
CHIP = "arn:aws:braket:us-east-1::device/qpu/mock/chip"
COMMON_GATES = ["x", "y", "z", "h", "s", "si", "t", "ti", "rx", "ry", "rz", "cnot", "swap"]
GATES = {ION: [*COMMON_GATES, "xx", "yy", "zz"], SETS: [*COMMON_GATES, "cswap", "ccnot", "cz", "xy"]}
GATES[TIMED] = GATES[SETS]
SHOTS = {CHIP: (1, 2000), TIMED: (1, 2000), ION: (100, 5000), SETS: (1, 2000), ANALOG: (1, 1000)}
PRICES = {TIMED: (0.075, "minute"), ION: (0.08, "shot"), SETS: (0.001, "shot"), ANALOG: (0.01, "shot")}
EXECUTABLES, TOTAL_SHOTS = 7, 14_000

_PROGRAM, _SET = "braket.ir.openqasm.program", "braket.ir.openqasm.program_set"
_STATES = {"queued": "QUEUED", "done": "COMPLETED", "failed": "FAILED", "cancelled": "CANCELLED"}
_TASK = "arn:aws:braket:us-east-1:000000000000:quantum-task/"
_SIMULATOR = threading.Lock()


@cache
def _capabilities(arn):
    if arn == CHIP:
        return line_capabilities()
    capabilities = json.loads(StateVectorSimulator().properties.json())
    capabilities["service"]["shotsRange"], capabilities["paradigm"]["qubitCount"] = SHOTS[arn], 6
    capabilities["service"]["deviceCost"] = dict(zip(("price", "unit"), PRICES[arn], strict=True))
    actions = capabilities["action"]
    actions[_PROGRAM].update(supportedOperations=GATES.get(arn, []), supportedModifiers=[])
    actions[_PROGRAM]["requiresAllQubitsMeasurement"] = arn == TIMED
    actions[_SET].update(maximumExecutables=EXECUTABLES, maximumTotalShots=TOTAL_SHOTS)
    for action in {TIMED: [_SET], ION: [_SET], SETS: [], ANALOG: [_SET, _PROGRAM]}[arn]:
        del actions[action]
    return json.dumps(capabilities)


def runs_of(task):
    """The (source, inputs) of each circuit in a task."""
    action = json.loads(task["action"])
    if "programs" not in action:
        return [(action["source"], action["inputs"] or {})]
    return [
        (program["source"], dict(zip(inputs, row, strict=True)))
        for program in action["programs"]
        for inputs in [program["inputs"] or {}]
        for row in list(zip(*inputs.values(), strict=True)) or [()]
    ]


@cache
def _check_gates(arn, source, names):
    circuit = Circuit.from_ir(source, dict.fromkeys(names, 0.5))
    if arn == CHIP:
        return LocalEmulator.from_json(line_capabilities()).validate(circuit)
    assert arn != TIMED or source.count("measure") == circuit.qubit_count, "all qubits must be measured"
    return GateValidator(supported_gates=GATES[arn]).validate(circuit)


def _validate(task):
    arn, runs, is_set = task["deviceArn"], runs_of(task), '"programs"' in task["action"]
    each, spare = divmod(task["shots"], len(runs))
    assert not spare and SHOTS[arn][0] <= each <= SHOTS[arn][1], "shots out of range"
    assert not is_set or (
        arn in (SETS, CHIP) and len(runs) <= EXECUTABLES and task["shots"] <= TOTAL_SHOTS
    ), "too big"
    _check_gates(arn, runs[0][0], tuple(runs[0][1]))


def _header(name):
    return {"braketSchemaHeader": {"name": f"braket.task_result.{name}", "version": "1"}}


def _files(task, folder, ledger):
    """What Braket would write to S3 for a task."""
    runs, action = runs_of(task), json.loads(task["action"])
    shots = task["shots"] // len(runs)
    with _SIMULATOR:
        results = [StateVectorSimulator().run(Program(source=s, inputs=i), shots=shots) for s, i in runs]
    for result in results:
        if ledger.strikes("drop-shots"):
            result.measurements = result.measurements[:2]
    if "programs" not in action:
        result = json.loads(results[0].json())
        if task["deviceArn"] == TIMED:
            result["additionalMetadata"]["simulatorMetadata"] = _header("simulator_metadata") | {
                "executionDuration": int(ledger.holds("milliseconds") or 20)
            }
        if task["deviceArn"] == ION:  # a rounded histogram, and no shots
            outcomes = ["".join(map(str, bits)) for bits in result.pop("measurements")]
            chances = {o: round(outcomes.count(o) / shots, 3) for o in sorted(set(outcomes))}
            result["measurementProbabilities"] = chances
        return {"results.json": result}
    files, each = {}, len(runs) // len(action["programs"])
    for p, program in enumerate(action["programs"]):
        for e, result in enumerate(results[p * each : (p + 1) * each]):
            measured = {"measurements": result.measurements, "measuredQubits": result.measuredQubits}
            run = _header("program_set_executable_result") | measured
            if ledger.strikes("fail-circuit"):
                failure = {"failureReason": "a qubit was lost", "retryable": True, "category": "DEVICE"}
                run = _header("program_set_executable_failure") | {"failureMetadata": failure}
            files[f"programs/{p}/executables/{e}.json"] = run | {"inputsIndex": e}
        files[f"programs/{p}/source.json"] = program
        files[f"programs/{p}/results.json"] = _header("program_result") | {
            # Each result names its inputs, so nothing obliges the service to list them in order.
            "executableResults": [f"executables/{e}.json" for e in reversed(range(each))],
            "source": "source.json",
            "additionalMetadata": {},
        }
    files["metadata.json"] = _header("program_set_task_metadata") | {
        "id": folder,
        "deviceId": task["deviceArn"],
        "requestedShots": task["shots"],
        "successfulShots": task["shots"],
        "programMetadata": [{"executables": [{}] * each} for _ in action["programs"]],
        "totalFailedExecutables": 0,
    }
    files["results.json"] = _header("program_set_task_result") | {
        "programResults": [f"programs/{p}/results.json" for p in range(len(action["programs"]))],
        "taskMetadata": "metadata.json",
        "s3Location": [task["outputS3Bucket"], folder],
    }
    return files


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        kind, _, rest = unquote(urlparse(self.path).path)[1:].partition("/")
        if kind == "device" and rest not in SHOTS:
            self._answer({"message": "no such device"}, 404, "ResourceNotFoundException")
        elif kind == "device":
            names = {
                "deviceName": rest,
                "providerName": "IonQ" if rest == ION else "mock",
                "deviceType": "SIMULATOR" if rest == TIMED else "QPU",
                "deviceStatus": self._ledger.holds("offline") or "ONLINE",
            }
            self._answer({"deviceArn": rest, "deviceCapabilities": _capabilities(rest), **names})
        elif kind == "quantum-task" and self._ledger.state(int(rest.removeprefix(_TASK))) == "gone":
            self._answer({"message": "no such task"}, 404, "ResourceNotFoundException")
        elif kind == "quantum-task":
            self._answer(self._summary(int(rest.removeprefix(_TASK))))
        else:
            prefix, number, name = rest.split("/", 2)
            if number not in (stored := self.server.results):
                stored[number] = _files(self._ledger.job(int(number)), f"{prefix}/{number}", self._ledger)
            self._answer(stored[number][name])

    def do_POST(self):
        body = self._body()
        if self.path == "/quantum-tasks" and self._ledger.strikes("hide-jobs"):
            return self._answer({"message": "Service unavailable"}, 503, "InternalServiceException")
        if self.path == "/quantum-tasks":
            first, tasks = int(body.get("nextToken", 0)), self._ledger.jobs
            page = {"quantumTasks": [self._summary(n) for n in range(len(tasks))[first : first + 1]]}
            return self._answer(page | ({"nextToken": str(first + 1)} if first + 1 < len(tasks) else {}))
        if self._ledger.strikes("throttle"):
            return self._answer({"message": "Too many requests"}, 429, "ThrottlingException")
        if self._ledger.strikes("refuse"):
            return self._answer({"message": "Not allowed"}, 403, "AccessDeniedException")
        if self._ledger.holds("quota") == str(len(self._ledger.jobs)):
            return self._answer({"message": "Too many tasks"}, 402, "ServiceQuotaExceededException")
        try:
            _validate(body)
        except (AssertionError, ValueError) as error:
            return self._answer({"message": str(error)}, 400, "ValidationException")
        number = self._ledger.accept(body)
        if self._ledger.strikes("lose-answer"):
            return self._answer({"message": "Gateway timeout"}, 504, "InternalServiceException")
        return self._answer({"quantumTaskArn": f"{_TASK}{number}"}, 201)

    def do_PUT(self):
        self._body()
        arn = unquote(self.path).removeprefix("/quantum-task/").removesuffix("/cancel")
        self._ledger.set_state(int(arn.removeprefix(_TASK)), "cancelled")
        self._answer({"quantumTaskArn": arn, "cancellationStatus": "CANCELLED"})

    def log_message(self, *_):
        pass

    @property
    def _ledger(self):
        return self.server.ledger

    def _body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _summary(self, number):
        task, state = self._ledger.job(number), self._ledger.state(number)
        return {
            **{key: task[key] for key in ("deviceArn", "shots", "outputS3Bucket", "tags")},
            **({"failureReason": "the fridge warmed up"} if state == "failed" else {}),
            "quantumTaskArn": f"{_TASK}{number}",
            "status": _STATES.get(state, "COMPLETED"),
            "outputS3Directory": f"{task['outputS3KeyPrefix']}/{number}",
            "actionMetadata": {"actionType": _SET if '"programs"' in task["action"] else _PROGRAM},
        }

    def _answer(self, document, status=200, error=""):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("x-amzn-ErrorType", error)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serving(ledger):
    """Yields the environment that points the SDK at the server."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.ledger, server.results = ledger, {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {
                "BRAKET_ENDPOINT": address,
                "AWS_ENDPOINT_URL": address,
                "AMZN_BRAKET_OUT_S3_BUCKET": "amazon-braket-mock",
                "AWS_MAX_ATTEMPTS": "1",
                "no_proxy": "127.0.0.1",
            }
        finally:
            server.shutdown()
