"""What a report says about one study, in order."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qknn_core.studies.report import figures, illustrations, text
from qknn_core.studies.report.page import Section, write_page
from qknn_core.studies.spec.data import Data
from qknn_core.studies.spec.study import Record

METHOD = (
    "Every model sees the same stratified splits, and rows with equal features stay on one side of each. "
    "Scaling, imputation, feature selection, PCA and tuning use training rows only. Classical k-NN gets the "
    "same preprocessing, and is tuned over as many settings as the model that it is compared with. A tuned "
    "RBF SVM gets the same features, and chooses its width and penalty inside the training rows.",
    "Splits share training rows, so intervals and tests use the corrected resampled t statistic of Nadeau "
    "and Bengio (2003); on a fixed test set, a t test over ten parts of it. An interval of accuracy is never "
    "narrower than Wilson's. The p-values against each kind of baseline are adjusted together by Holm's "
    "method, and a difference is beyond chance below 0.05. It is within chance only if its interval includes "
    "zero and rules out a gap of more than 5 points (for an error, 5% of the target's deviation). The rest "
    "is inconclusive, which is not a tie: the interval shows what the data leave open.",
    "Precision, recall, F1 and AUC are means over classes. Circuits, shots and seconds are totals over all "
    "splits, tuning included. An exact run simulates states, and its device circuits are what a plan for "
    "one split gives, times the splits, with every pair measured. Qubits, depth and two-qubit gates are "
    "those of the circuit that a device would run. Device seconds and dollars are totals too: the service's "
    "figures where it reports them, and otherwise estimates, which for a fake are those of the real device.",
)

_MOST_BARS = 40
_MOST_CURVES = 8
_MOST_MATRICES = 6


def write_report(document: Record, data: dict[str, Data], path: Path, n_jobs: int | None) -> None:
    with figures.style():
        section, method = section_of(document, data), Section("Method")
        method.text(*METHOD, tone="small")
        write_page(path, document["title"], [section, method], n_jobs)


def section_of(document: Record, data: dict[str, Data], name: str = "") -> Section:
    """Call this, and write the page, inside `figures.style()`. A study among several has a `name`."""
    section = Section(document["title"] if name else "", name)
    section.text(*document["description"].strip().split("\n\n"))
    section.text(*text.verdict(document), tone="verdict")
    section.text(*text.caveats(document), tone="warning")
    section.table("Published beside measured", text.published_table(document))
    for dataset in document["datasets"]:
        if arms := text.arms_on(document, dataset):
            _describe(section, document, dataset, arms)
            _illustrate(section, document, dataset, arms, data)
    if "circuits" in document["figures"] and (circuits := illustrations.circuits(document["results"])):
        section.heading("Circuits")
        caption = (
            f"Each template for {illustrations.DRAWN_FEATURES} features, without noise or a fitted span."
        )
        section.figures(caption, circuits)
    versions = sorted({version for arm in document["results"] for version in arm["versions"]})
    seeds = ", ".join(map(str, document["seeds"]))
    section.text(f"Seeds: {seeds}. Measured with {', '.join(versions) or 'nothing'}.", tone="small")
    return section


def _describe(section: Section, document: Record, name: str, arms: list[Record]) -> None:
    facts = document["datasets"][name]
    section.heading(text.describe_data(name, facts))
    protocol = text.describe_splits(document, facts)
    section.text(" ".join([f"{protocol[0].upper()}{protocol[1:]}.", *facts["notes"]]), tone="small")
    section.table("Scores", text.scores_table(arms, facts))
    _chart(section, document, name, arms)
    section.table(text.tests_caption(arms), text.tests_table(arms), folded=bool(section.name))
    section.table("Cost", text.costs_table(arms), folded=bool(section.name))
    section.text(*text.remarks(arms), tone="small")


def _chart(section: Section, document: Record, name: str, arms: list[Record]) -> None:
    wanted, score = document["figures"], text.score_of(arms[0])
    arms = [arm for arm in arms if arm[score] is not None]
    published = [e for e in document["published"] if (e["dataset"], e["metric"]) == (name, score)]
    mean = f"Mean {text.in_a_sentence(score)}"
    if "noise" in wanted and (noisy := _largest([arm for arm in arms if arm["noise_level"] is not None])):
        rivals = {each.get(key) for each in noisy for key in ("baseline", "svm_baseline")}
        curves = figures.noise_curves(name, noisy, [arm for arm in arms if arm["id"] in rivals], published)
        section.figures(f"{mean} under noise, with 95% bands.", {f"{name} noise": curves})
    if "learning" in wanted and (sized := [arm for arm in _least_noisy(arms) if arm.get("train_size")]):
        curves = figures.learning_curves(name, sized)
        section.figures(f"{mean} by training rows, with 95% bands.", {f"{name} learning": curves})
    # The majority class lies so far off that it would squeeze the rest together.
    plain = [arm for arm in _largest(_least_noisy(arms)) if arm["model"] != "majority"]
    charts, captions = {}, []
    if "accuracy" in wanted and plain:
        charts[f"{name} {score}"] = figures.scores(
            name, plain if len(plain) <= _MOST_BARS else _some(plain, _MOST_BARS), published
        )
        captions.append(f"{mean} with its 95% interval; ticks mark single splits.")
    if "roc" in wanted and (ranked := _some((arm for arm in plain if arm["roc"]), _MOST_CURVES)):
        charts[f"{name} roc"] = figures.roc(name, ranked, document["false_positive_rates"])
        captions.append("ROC curves are means over splits, each class against the rest.")
    section.figures(" ".join(captions), charts)


def _illustrate(
    section: Section, document: Record, name: str, arms: list[Record], data: dict[str, Data]
) -> None:
    wanted, plain, facts = document["figures"], _largest(_least_noisy(arms)), document["datasets"][name]
    if "predictions" in wanted and not facts["classes"]:
        drawn = _some(plain, _MOST_MATRICES)
        values = np.concatenate([arm["predictions"] for arm in drawn] or [[0]])
        limits = values.min(), values.max()
        section.figures(
            "Predictions for a sample of test rows, and below them their errors.",
            {
                f"{name} predictions {arm['label']}": figures.predictions(name, arm, facts["target"], limits)
                for arm in drawn
            },
        )
    if "confusion" in wanted and (classes := facts["classes"]):
        section.figures(
            "Confusion matrices, summed over all splits and shaded by share of the true class.",
            {
                f"{name} confusion {arm['label']}": figures.confusion(name, arm, classes)
                for arm in _some(plain, _MOST_MATRICES)
            },
        )
    if "balls" in wanted and name in list(data)[:1]:
        section.figures(
            "An illustration: balls fitted without noise on the two most informative features alone.",
            illustrations.balls(arms, data[name]),
        )


def _least_noisy(arms: list[Record]) -> list[Record]:
    """The arms without a noise level, and those at the lowest. The noise curves show the others."""
    least = min((arm["noise_level"] for arm in arms if arm["noise_level"] is not None), default=None)
    return [arm for arm in arms if arm["noise_level"] in (None, least)]


def _largest(arms: list[Record]) -> list[Record]:
    """Of each learning curve, the arm with the most rows."""
    most = {
        arm["label"]: arm.get("train_size")
        for arm in sorted(arms, key=lambda a: a.get("train_size") or np.inf)
    }
    return [arm for arm in arms if arm.get("train_size") == most[arm["label"]]]


def _some(arms: Iterable[Record], most: int) -> list[Record]:
    """The first few tested arms, one k-NN and one SVM. The tables hold the rest."""
    arms = list(arms)
    baselines = [arm for model in ("knn", "svm") for arm in [a for a in arms if a["model"] == model][:1]]
    return [arm for arm in arms if arm["baseline"]][: most - len(baselines)] + baselines
