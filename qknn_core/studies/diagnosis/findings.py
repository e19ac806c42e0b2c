"""Everything that a diagnosis measured."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from qknn_core.studies.diagnosis.kernels import KernelFacts, Setting
from qknn_core.studies.diagnosis.shots import Ranking

Verdict = Literal["promising", "concentrated", "no_signal", "worse", "no_gain"]


@dataclass(frozen=True)
class Findings:
    """The fields of a `Diagnosis`, which docs/diagnosis.md describes."""

    data: str
    rows: int
    sampled_rows: int
    features: int
    notes: list[str]
    encoder: str
    entangled: bool
    setting: Setting
    verdict: Verdict
    concentrated: bool
    score_name: str
    guess: float
    quantum: KernelFacts
    classical: KernelFacts
    geometric_difference: float
    closest_classical: str
    by_qubits: list[Setting]
    by_span: list[Setting]
    better_setting: Setting | None
    ranking: Ranking
