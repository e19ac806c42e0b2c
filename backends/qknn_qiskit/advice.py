"""What to pass in place of the Qiskit objects that people try first."""

from __future__ import annotations

from functools import partial

from qknn_core.interfaces.plugin import is_sdk_object
from qknn_qiskit.encoder import USE_AMPLITUDE

_PRIMITIVES = ("BaseSamplerV1", "BaseSamplerV2", "BaseEstimatorV1", "BaseEstimatorV2")
_BACKENDS = "backend='qiskit', an AerSimulator, a fake backend or one of IBM's, with shots=..."


def advice_for(kind: str, given: object) -> str | None:
    """See `Backend.advice`."""
    given = given.func if isinstance(given, partial) else given
    package = str(getattr(given, "__module__", "")).partition(".")[0]
    name = getattr(given, "__name__", None)
    if is_sdk_object(given, "qiskit_aer.noise", "NoiseModel"):
        return "Put Aer's NoiseModel in a simulator: backend=AerSimulator(noise_model=...), with shots=..."
    if is_sdk_object(given, "qiskit.primitives", *_PRIMITIVES):
        return f"qknn makes its own sampler, so pass what that would run on: {_BACKENDS}"
    if is_sdk_object(given, "qiskit_ibm_runtime", "QiskitRuntimeService", "Session", "Batch"):
        return "Pass the device itself: backend=service.backend(name), or backend='ibm'."
    if kind != "encoder" or not package.startswith("qiskit"):
        return None
    if name in ("raw_feature_vector", "RawFeatureVector"):
        return USE_AMPLITUDE
    if name:
        return f"Call it, as in encoder={name}(n_features), or pass encoder=QiskitEncoder({name})."
    return "Pass its feature_map." if hasattr(given, "feature_map") else None
