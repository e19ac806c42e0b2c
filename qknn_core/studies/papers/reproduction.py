"""The papers' tables and figures: the bundled studies, and the corrections that need no data set."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path

from qknn_core.messages import printable
from qknn_core.studies.outputs import check_study_folder
from qknn_core.studies.papers import as_printed
from qknn_core.studies.report import contents, figures, illustrations
from qknn_core.studies.report.page import Section, write_page
from qknn_core.studies.report.text import Grid, caveats, published_table
from qknn_core.studies.results import Results
from qknn_core.studies.run.running import run_study
from qknn_core.studies.spec.study import Record

STUDIES = ("accuracy", "corrections", "noise", "codes", "balls", "minimum")

_TITLE = "The papers, published beside measured"
_INTRODUCTION = (
    "Published figures are those of “Performance Analysis and Noise Impact of a Novel Quantum KNN Algorithm "
    "for Machine Learning”. Every other figure was measured, on the built-in simulator. The paper states no "
    "k, split, feature count or shot count, and its accuracies fit a single 80/20 split. So each is shown "
    "beside the mean of many such splits, and the share of them that reach it."
)
_CODES = {
    "No code": None,
    "Table 4 as printed": as_printed.PrintedSyndromeTable(),
    "3 qubits, bit basis": "repetition:basis=bit",
    "3 qubits, phase basis": "repetition:basis=phase",
    "Shor's code": "shor",
}
_CHANNELS = ("bit_flip:p=0.1", "phase_flip:p=0.1", *(f"depolarizing:p={p}" for p in (0.01, 0.05, 0.1)))
_SYNDROME_CHANNELS = (*_CHANNELS[:2], *(f"depolarizing:p={p}" for p in (0.1, 0.3, 0.6)))


@dataclass(frozen=True)
class Reproduction:
    studies: dict[str, Results]
    logical_errors: dict[str, dict[str, float]]
    syndromes: dict[str, dict[str, float]]
    output_ranges: dict[str, float]

    @classmethod
    def measure(cls, folder: Path, n_jobs: int | None = None) -> Reproduction:
        """Run each study in its own subfolder, reusing finished cells."""
        for name in STUDIES:
            check_study_folder(folder / name)
        studies = {}
        for number, name in enumerate(STUDIES, 1):
            logging.getLogger("qknn").info("Study %d of %d: %s", number, len(STUDIES), name)
            studies[name] = run_study(name, folder / name, n_jobs=n_jobs)
        errors = {
            label: {noise: as_printed.logical_error(noise, code) for noise in _CHANNELS}
            for label, code in _CODES.items()
        }
        syndromes = {noise: as_printed.syndrome_chances(noise) for noise in _SYNDROME_CHANNELS}
        layers = ("RZ and CNOT (Equation 14)", "Three angles and CNOT (qknn)")
        return cls(studies, errors, syndromes, dict(zip(layers, as_printed.output_ranges(), strict=True)))

    @property
    def document(self) -> Record:
        return vars(self) | {"studies": {name: results.document for name, results in self.studies.items()}}

    def __str__(self) -> str:
        tables = (str(published_table(self.studies[name].document)) for name in ("accuracy", "noise"))
        return "\n\n".join([*tables, *map(printable, self._caveats())])

    def _caveats(self) -> list[str]:
        return list(dict.fromkeys(line for each in self.studies.values() for line in caveats(each.document)))

    def report(self, path: Path, n_jobs: int | None = None) -> None:
        """Write one HTML page for all the studies."""
        opening, direct, method = Section(""), Section("Corrections that need no data"), Section("Method")
        opening.text(_INTRODUCTION)
        opening.text(*self._caveats(), tone="warning")
        direct.text(
            "Table 4 numbers its corrections from the right, and its stabilisers from the left. A repetition "
            "code sees one kind of flip only, so under depolarizing noise it does more harm than good."
        )
        errors = [[code, *(f"{p:.4f}" for p in row.values())] for code, row in self.logical_errors.items()]
        direct.table("Chance of a logical error on one qubit, exact", Grid(["Code", *_CHANNELS], errors))
        seen = [[noise, *(f"{p:.4f}" for p in row.values())] for noise, row in self.syndromes.items()]
        headings = ["Noise", *(f"S1, S2 = {signs}" for signs in self.syndromes[_SYNDROME_CHANNELS[0]])]
        direct.table("How often each syndrome of Table 4 occurs on one qubit, exact", Grid(headings, seen))
        direct.text("Equation 14's layers are read in Z, which their weights cannot change.")
        ranges = [[layers, f"{moved:.4f}"] for layers, moved in self.output_ranges.items()]
        direct.table("How far random weights move a QNN's outputs", Grid(["Layers", "Range of ⟨Z⟩"], ranges))
        method.text(*contents.METHOD, tone="small")
        with figures.style():
            sections = {
                name: contents.section_of(r.document, r.data, name) for name, r in self.studies.items()
            }
            draws = {
                f"circuit at p = {n / 10}": as_printed.with_drawn_errors(n / 10, seed=n) for n in range(1, 7)
            }
            sections["noise"].heading("Noisy circuits (Figure 5)")
            sections["noise"].figures(
                "The paper's encoding on four features. Each qubit then suffers X, Y or Z with probability "
                "p/3 each; one random draw is shown for each p.",
                {name: illustrations.titled(f"A {name}", circuit) for name, circuit in draws.items()},
            )
            ordered = list(sections.values())
            ordered.insert(STUDIES.index("corrections") + 1, direct)
            write_page(path, _TITLE, [opening, *ordered, method], n_jobs)
