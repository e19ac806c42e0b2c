"""The flags that describe a model, shared by the commands that train one."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from qknn_core.errors import InputError
from qknn_core.studies.spec.models import MODELS, build_model, option_names
from qknn_core.tables import Table


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """A plugin is a name, or a name with options such as zz:reps=2. `qknn plugins` lists them.

    Parameters
    ----------
    model
        Quantum k-NN, granular-ball k-NN, the quantum neural network, or a quantum-kernel SVM.
    neighbors
        How many neighbours vote (5).
    weights
        Equal votes (uniform), or votes of one over the distance, or of a power of the fidelity.
    learn
        Train a scale for each feature, and any weights that the encoder declares.
    encoder
        How a row becomes a state (phase): a name, or an OpenQASM 3 file such as map.qasm.
    distance
        How two states are compared (swap_test).
    search
        Which pairs are measured (auto).
    splitter
        How qgbknn makes its balls (adaptive).
    layers
        The layers of qnn.
    max_iter
        The most training steps of qnn.
    backend
        Where circuits run (native).
    shots
        Shots per circuit. Without it, results are exact.
    noise
        Simulated noise, such as depolarizing:p=0.1. Join several with +.
    code
        An error-correcting code around that noise.
    scaler
        Scale each feature to [0, 1] (minmax), or use the rows as they are.
    select
        Keep this many of the best features by chi-square, or the 'significant' ones, or 'all'.
    seed
        Fixes everything random: splits, shots and starting points.
    """

    model: Literal["qknn", "qgbknn", "qnn", "qsvc"] = "qknn"
    neighbors: Annotated[int | None, Parameter(alias="-k")] = None
    weights: Literal["uniform", "distance", "fidelity"] | None = None
    learn: Annotated[bool | None, Parameter(negative="")] = None
    encoder: str | None = None
    distance: str | None = None
    search: str | None = None
    splitter: str | None = None
    layers: int | None = None
    max_iter: int | None = None
    backend: str | None = None
    shots: int | None = None
    noise: str | None = None
    code: str | None = None
    scaler: Literal["minmax", "none"] | None = None
    select: int | str | None = None
    seed: int = 0

    def given(self) -> dict[str, Any]:
        """The options that were set, apart from the model and the seed. Each must apply to the model."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        given = {name: v for name, v in values.items() if v is not None and name not in ("model", "seed")}
        if self.seed < 0:
            raise InputError(f"--seed must be 0 or more, got {self.seed}.")
        for name in sorted(given.keys() - option_names(self.model)):
            takers = " or ".join(model for model in MODELS if name in option_names(model))
            raise InputError(
                f"--{name.replace('_', '-')} does not apply to --model {self.model}. "
                f"Leave it out, or use --model {takers}."
            )
        return given

    def build(self, table: Table) -> Any:
        """The unfitted model or pipeline for `table`: a regressor if its target is a quantity."""
        return build_model(self.model, self.given(), self.seed, table)


DEFAULT_MODEL = ModelOptions()
