"""Results in words and tables, the same for the terminal and the report."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from qknn_core.messages import aligned, counted, printable_lines
from qknn_core.studies.spec.metrics import CLASSIFICATION, ERRORS, METRICS, REGRESSION
from qknn_core.studies.spec.models import BASELINE
from qknn_core.studies.spec.study import Record

_MOST_SENTENCES = 3
# What each arm is tested against, by the prefix of the test's fields.
_RIVALS = {"": "classical k-NN", "svm_": "the tuned RBF SVM"}


@dataclass(frozen=True)
class Grid:
    """A table of text, whose first `names` columns are words and the rest figures."""

    header: list[str]
    rows: list[list[str]]
    names: int = 1

    @classmethod
    def of(cls, rows: list[dict[str, str]], names: int = 1) -> Grid:
        """From a dictionary for each row, leaving out the columns that are empty throughout."""
        header = [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]
        return cls(header, [[row[name] for name in header] for row in rows], names)

    def __str__(self) -> str:
        return aligned([self.header, *self.rows], self.names)


def channel_of(arm: Record) -> str:
    """The names of an arm's noise models, without their options."""
    return "+".join(model.partition(":")[0].strip() for model in arm["options"].get("noise", "").split("+"))


def name_of(arm: Record) -> str:
    level, size = arm["noise_level"], arm.get("train_size")
    noise = "" if level is None else f", {channel_of(arm)} p={level:g}"
    return f"{arm['label']}{noise}" + (f", {size:,} rows" if size else "")


def arms_on(document: Record, dataset: str) -> list[Record]:
    """The arms on a data set, and then its references."""
    return [
        arm for arm in (*document["results"], *document.get("references", ())) if arm["dataset"] == dataset
    ]


def score_of(arm: Record) -> str:
    """The metric on which an arm is judged."""
    return str(arm.get("score", "accuracy"))


def is_quantum(arm: Record) -> bool:
    return bool(arm.get("quantum", arm["model"] != BASELINE))


def in_a_sentence(metric: str) -> str:
    return metric.replace("_", " ") if METRICS[metric][1:].islower() else METRICS[metric]


def form_of(metric: str) -> str:
    """An error is in the target's units, which may be of any size."""
    return "#.4g" if metric in ERRORS else "z.3f"


def _signed(metric: str) -> str:
    return f"+{form_of(metric)}"


def figure(value: float | None, form: str = ".3f") -> str:
    if value is not None and form.endswith("g") and abs(value) >= 999.95:  # no exponent on a house's price
        form = form.partition("#")[0] + ",.0f"
    return "" if value is None else format(value, form)


def span(ends: list[float] | None, form: str = ".3f") -> str:
    return f"{figure(ends[0], form)} to {figure(ends[1], form)}" if ends else ""


def p_text(p: float | None) -> str:
    return "" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def scores_table(arms: list[Record], facts: Record) -> Grid:
    """The deciding score with its interval, and then the others."""
    if not arms:
        return Grid([], [])
    score = score_of(arms[0])
    others = [name for name in (REGRESSION if score in REGRESSION else CLASSIFICATION) if name != score]
    shown = [name for name in others if name != "balanced_accuracy" or facts.get("uneven")]
    return Grid.of(
        [
            {"Model": name_of(arm), METRICS[score]: figure(arm[score], form_of(score))}
            | {"95% interval": span(arm["intervals"][score], form_of(score))}
            | {METRICS[metric]: figure(arm[metric], form_of(metric)) for metric in shown}
            for arm in arms
        ]
    )


def tests_table(arms: list[Record]) -> Grid:
    labels = {arm["id"]: arm["label"] for arm in arms}
    return Grid.of(
        [
            {
                "Model": name_of(arm),
                "Against": labels[arm[f"{rival}baseline"]],
                "Difference": figure(arm[f"{rival}difference"], _signed(score_of(arm))),
                "95% interval": span(arm["intervals"].get(f"{rival}difference"), _signed(score_of(arm))),
                "Adjusted p": p_text(arm.get(f"{rival}p_adjusted")),
                "Verdict": arm.get(f"{rival}verdict", "not tested"),
            }
            for arm in arms
            for rival in _RIVALS
            if f"{rival}difference" in arm
        ],
        names=2,
    )


def tests_caption(arms: list[Record]) -> str:
    return f"{METRICS[score_of(arms[0])]} against the classical baselines"


def _methods(arms: list[Record]) -> dict[tuple[str, ...], str]:
    """Each way in which results were obtained, with a number if there are several."""
    ways = dict.fromkeys(tuple(arm["methods"]) for arm in arms if arm["methods"])
    return {way: str(number) if len(ways) > 1 else "" for number, way in enumerate(ways, 1)}


def costs_table(arms: list[Record]) -> Grid:
    counts = {"Qubits": "qubits", "Depth": "depth", "Two-qubit gates": "two_qubit_gates", "Balls": "balls"}
    methods = _methods(arms)
    return Grid.of(
        [
            {"Model": name_of(arm)}
            | {title: figure(arm.get(name), ",.0f") for title, name in counts.items()}
            | _circuits(arm)
            | {"Oracle calls": figure(arm["oracle_calls"] or None, ","), "Seconds": f"{arm['seconds']:.2f}"}
            | {"Device seconds": figure(arm.get("device_seconds"), ",.1f")}
            | {"Dollars": figure(arm.get("dollars"), ",.2f")}
            | {"Method": methods.get(tuple(arm["methods"]), "")}
            for arm in arms
        ]
    )


def _circuits(arm: Record) -> dict[str, str]:
    """An exact run simulates a state for each row, where a device would run a circuit for each pair."""
    count, planned = figure(arm["circuits"] or None, ","), arm.get("device_circuits")
    if arm["shots"]:
        return {"Simulated states": "", "Device circuits": count, "Shots": f"{arm['shots']:,}"}
    rounded = f"about {float(f'{planned:.3g}'):,.0f}" if planned else ""
    return {"Simulated states": count, "Device circuits": rounded, "Shots": ""}


def published_table(document: Record) -> Grid:
    """Each published figure beside the measured mean, and the share of splits that reach it."""
    rows = []
    for entry in document["published"]:
        metric, decimals = entry["metric"], entry["decimals"]
        for arm in arms_on(document, entry["dataset"]):
            if (arm["label"], arm["noise_level"]) == (entry["label"], entry["noise_level"]) and metric in arm:
                scores = np.array([split[metric] or 0 for split in arm["splits"]])
                gains = (scores.round(decimals) - entry["value"]) * (-1 if metric in ERRORS else 1)
                rows.append(
                    {
                        "Source": entry["source"],
                        "Data set": arm["dataset"],
                        "Model": name_of(arm),
                        "Metric": METRICS[metric],
                        "Published": f"{entry['value']:.{decimals}f}",
                        "Measured": figure(arm[metric], ".4f"),
                        "95% interval": span(arm["intervals"][metric]),
                        "Splits reaching it": f"{np.mean(gains >= 0):.0%}",
                    }
                )
    return Grid.of(rows, names=4)


def verdict(document: Record) -> list[str]:
    """In plain sentences, whether the differences from the classical baselines are beyond chance."""
    compared = [arm for arm in document["results"] if "difference" in arm]
    if len(compared) <= _MOST_SENTENCES:
        return [line for arm in compared for line in _sentences(arm, document)] or [
            "No model could be compared with classical k-NN."
        ]
    if not any("verdict" in arm for arm in compared):
        return ["One split cannot tell whether a difference is beyond chance. Add seeds or repeats."]
    subject = "the quantum model" if all(map(is_quantum, compared)) else "the model"
    tallies = []
    for rival, name in _RIVALS.items():
        if counts := Counter(arm.get(f"{rival}verdict") for arm in compared if f"{rival}difference" in arm):
            undecided = f" The splits cannot settle {n}." if (n := counts["inconclusive"]) else ""
            tallies.append(
                f"In {counted(counts.total(), 'comparison')} with {name}, {subject} is better beyond chance "
                f"in {counts['better'] or 'none'} and worse in {counts['worse'] or 'none'}.{undecided}"
            )
    by_gap = sorted(compared, key=lambda arm: (arm.get("svm_verdict") != "better", -abs(arm["difference"])))
    better = [arm for arm in by_gap if "better" in (arm.get("verdict"), arm.get("svm_verdict"))]
    open_ = [arm for arm in by_gap if arm.get("verdict") == "inconclusive" and arm not in better]
    told = [*better[:_MOST_SENTENCES], *open_[:1]]
    return [*tallies, *(" ".join(_sentences(arm, document)) for arm in told)]


def _sentences(arm: Record, document: Record) -> list[str]:
    subject = f"{name_of(arm)} on {arm['dataset']}" if len(document["datasets"]) > 1 else name_of(arm)
    tests = [rival for rival in _RIVALS if f"{rival}difference" in arm]
    lines = [f"{'It' if rival else subject} {_comparison(arm, rival)}" for rival in tests]
    if unsettled := [n for n, rival in enumerate(tests) if arm.get(f"{rival}verdict") == "inconclusive"]:
        lines[unsettled[-1]] += " More repeats or rows would narrow that."
    score = score_of(arm)
    if rivals := [
        other for other in arms_on(document, arm["dataset"]) if other["id"] in arm.get("not_beaten", ())
    ]:
        best = (min if score in ERRORS else max)(rivals, key=lambda other: other[score] or 0)
        theirs, ours = (figure(each[score], form_of(score)) for each in (best, arm))
        lines.append(
            f"A classical model did as well, as far as these splits can tell: {name_of(best)}, with "
            f"{in_a_sentence(score)} {theirs} against {ours}."
        )
    return lines


def _comparison(arm: Record, rival: str) -> str:
    """A sentence without its subject."""
    score, difference, name = score_of(arm), arm[f"{rival}difference"], _RIVALS[rival]
    factor, form, unit = (1, form_of(score), "") if score in REGRESSION else (100, "z.1f", " points")
    size = figure(factor * abs(difference), form)
    differs = bool(size.strip("0."))
    if score == "accuracy":
        gap = f"is {size}{unit} {'more' if difference > 0 else 'less'} accurate than"
        opening = f"{gap if differs else 'is as accurate as'} {name}"
    else:
        gap = f"is {size}{unit} {'above' if difference > 0 else 'below'}"
        opening = f"{gap if differs else 'is level with'} {name} in {in_a_sentence(score)}"
    if (found := arm.get(f"{rival}verdict")) is None:
        return f"{opening}. One split cannot tell whether that is beyond chance."
    p, ends = p_text(arm[f"{rival}p_adjusted"]), np.array(arm["intervals"][f"{rival}difference"])
    ends = ends if score in REGRESSION else ends.clip(-1, 1) * factor
    evidence = f"p {p if p.startswith('<') else '= ' + p}, 95% interval {span(list(ends), '+' + form)}{unit}"
    if found == "inconclusive":
        return f"{opening}: inconclusive ({evidence})."
    chance = found if found == "within chance" else "beyond chance"
    return f"{opening}: the difference is {chance} ({evidence})."


def remarks(arms: list[Record]) -> list[str]:
    """How the results were obtained, and what granular balls saved."""
    methods = _methods(arms)
    lines = [
        f"{f'Method {mark}' if mark else 'Obtained by'}: {'; '.join(ways)}." for ways, mark in methods.items()
    ]
    if any(
        options.get("learn")
        for arm in arms
        if is_quantum(arm)
        for options in (arm["options"], *arm["candidates"])
    ):
        lines.append(
            "Beside a learned model, classical k-NN learns a linear metric, by neighbourhood components "
            "analysis. It learns no power for its votes and nothing like an encoder's weights, and the SVM "
            "learns no metric. So a gain may come from the learning, and from nothing quantum."
        )
    with_balls = [arm for arm in arms if "balls" in arm]
    for arm in with_balls if len(with_balls) <= _MOST_SENTENCES else ():
        rows = np.mean([split["train_rows"] for split in arm["splits"]])
        lines.append(
            f"{name_of(arm)} compares each query with {arm['balls']:.1f} balls on average, in place of "
            f"{rows:,.0f} rows: {rows / arm['balls']:.1f} times fewer. On a device, prediction saves "
            f"{arm['circuits_saved']:,} circuits over all splits. Making the balls took "
            f"{arm['training_circuits']:,} of the {arm['circuits']:,} circuits counted here."
        )
    return lines


def describe_data(name: str, facts: Record) -> str:
    """A data set's size in one line."""
    rows, features = counted(facts["rows"], "row"), counted(len(facts["features"]), "feature")
    target = counted(len(facts["classes"]), "class") if facts["classes"] else "a quantity"
    return f"{name}: {rows}, {features}, {target} in {facts['target']!r}"


def describe_splits(document: Record, facts: Record) -> str:
    held = facts.get("fixed_test_rows")
    return f"a fixed test set of {counted(held, 'row')}" if held else str(document["protocol"]["text"])


def caveats(document: Record) -> list[str]:
    """What is missing from the results, and why."""
    return [
        *(f"{name} was left out. {why}" for name, why in document["unavailable"].items()),
        *(
            f"Failed: {name_of(f)} on {f['dataset']}, seed {f['seed']}. {f['error']}"
            for f in document["failures"]
        ),
    ]


def as_plain_text(document: Record) -> str:
    """What `qknn run` and `qknn study` print."""
    blocks = []
    seeds = f"{counted(len(document['seeds']), 'seed')} ({', '.join(map(str, document['seeds']))})"
    for name, facts in document["datasets"].items():
        arms = arms_on(document, name)
        heading = printable_lines(
            [describe_data(name, facts), f"{describe_splits(document, facts)}, {seeds}"]
        )
        blocks += [
            heading,
            str(scores_table(arms, facts)),
            str(costs_table(arms)),
            printable_lines(remarks(arms)),
        ]
    blocks += [
        str(published_table(document)),
        printable_lines(caveats(document)),
        printable_lines(verdict(document)),
    ]
    return "\n\n".join(filter(None, blocks))
