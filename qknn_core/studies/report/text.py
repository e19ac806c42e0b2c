"""Results in words and tables, the same for the terminal and the report."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from qknn_core.messages import aligned, counted, printable
from qknn_core.studies.spec.metrics import METRICS
from qknn_core.studies.spec.study import Record

_MOST_SENTENCES = 3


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
    level = arm["noise_level"]
    return str(arm["label"]) + ("" if level is None else f", {channel_of(arm)} p={level:g}")


def arms_on(document: Record, dataset: str) -> list[Record]:
    return [arm for arm in document["results"] if arm["dataset"] == dataset]


def figure(value: float | None, form: str = ".3f") -> str:
    return "" if value is None else format(value, form)


def span(ends: list[float] | None, form: str = ".3f") -> str:
    return f"{ends[0]:{form}} to {ends[1]:{form}}" if ends else ""


def p_text(p: float | None) -> str:
    return "" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def scores_table(arms: list[Record]) -> Grid:
    return Grid.of(
        [
            {"Model": name_of(arm), "Accuracy": figure(arm["accuracy"])}
            | {"95% interval": span(arm["intervals"]["accuracy"])}
            | {title: figure(arm[metric]) for metric, title in METRICS.items()}
            for arm in arms
        ]
    )


def tests_table(arms: list[Record]) -> Grid:
    labels = {arm["id"]: arm["label"] for arm in arms}
    return Grid.of(
        [
            {
                "Model": name_of(arm),
                "Against": labels[arm["baseline"]],
                "Difference": figure(arm["difference"], "+z.3f"),
                "95% interval": span(arm["intervals"].get("difference"), "+z.3f"),
                "Adjusted p": p_text(arm.get("p_adjusted")),
                "Verdict": arm.get("verdict", "not tested"),
            }
            for arm in arms
            if "difference" in arm
        ],
        names=2,
    )


def _methods(arms: list[Record]) -> dict[tuple[str, ...], str]:
    """Each way in which results were obtained, with a number if there are several."""
    ways = dict.fromkeys(tuple(arm["methods"]) for arm in arms if arm["methods"])
    return {way: str(number) if len(ways) > 1 else "" for number, way in enumerate(ways, 1)}


def costs_table(arms: list[Record]) -> Grid:
    counts = {"Qubits": "qubits", "Depth": "depth", "Two-qubit gates": "two_qubit_gates", "Balls": "balls"}
    counts |= {"Circuits": "circuits", "Shots": "shots"}
    methods = _methods(arms)
    return Grid.of(
        [
            {"Model": name_of(arm)}
            | {title: figure(arm.get(name), ",.0f") for title, name in counts.items()}
            | {"Oracle calls": figure(arm["oracle_calls"] or None, ","), "Seconds": f"{arm['seconds']:.2f}"}
            | {"Device seconds": figure(arm.get("device_seconds"), ",.1f")}
            | {"Dollars": figure(arm.get("dollars"), ",.2f")}
            | {"Method": methods.get(tuple(arm["methods"]), "")}
            for arm in arms
        ]
    )


def published_table(document: Record) -> Grid:
    """Each published figure beside the measured mean, and the share of splits that reach it."""
    rows = []
    for entry in document["published"]:
        metric, decimals = entry["metric"], entry["decimals"]
        for arm in arms_on(document, entry["dataset"]):
            if (arm["label"], arm["noise_level"]) == (entry["label"], entry["noise_level"]):
                scores = np.array([split[metric] or 0 for split in arm["splits"]])
                rows.append(
                    {
                        "Source": entry["source"],
                        "Data set": arm["dataset"],
                        "Model": name_of(arm),
                        "Metric": METRICS[metric],
                        "Published": f"{entry['value']:.{decimals}f}",
                        "Measured": figure(arm[metric], ".4f"),
                        "95% interval": span(arm["intervals"][metric]),
                        "Splits reaching it": f"{np.mean(scores.round(decimals) >= entry['value']):.0%}",
                    }
                )
    return Grid.of(rows, names=4)


def verdict(document: Record) -> list[str]:
    """In plain sentences, whether the differences from classical k-NN are beyond chance."""
    compared = [arm for arm in document["results"] if "difference" in arm]
    several = len(document["datasets"]) > 1
    if len(compared) <= _MOST_SENTENCES:
        return [_sentence(arm, several) for arm in compared] or [
            "No model could be compared with classical k-NN."
        ]
    counts = Counter(arm.get("verdict") for arm in compared)
    if counts[None] == len(compared):
        return ["One split cannot tell whether a difference is beyond chance. Add seeds or repeats."]
    by_gap = sorted(compared, key=lambda arm: -abs(arm["difference"]))
    better, undecided = (
        [arm for arm in by_gap if arm.get("verdict") == v] for v in ("better", "inconclusive")
    )
    summary = (
        f"In {len(compared)} comparisons with classical k-NN, the quantum model is better beyond chance in "
        f"{counts['better'] or 'none'} and worse in {counts['worse'] or 'none'}."
    )
    if undecided:
        summary += f" The splits cannot settle {len(undecided)}."
    return [summary, *(_sentence(arm, several) for arm in [*better[:_MOST_SENTENCES], *undecided[:1]])]


def _sentence(arm: Record, name_dataset: bool) -> str:
    subject = f"{name_of(arm)} on {arm['dataset']}" if name_dataset else name_of(arm)
    difference = arm["difference"]
    gap = f"is {100 * abs(difference):.1f} points {'more' if difference > 0 else 'less'} accurate than"
    opening = f"{subject} {gap if abs(difference) >= 0.0005 else 'is as accurate as'} classical k-NN"
    if "verdict" not in arm:
        return f"{opening}. One split cannot tell whether that is beyond chance."
    p, (low, high) = p_text(arm["p_adjusted"]), np.clip(arm["intervals"]["difference"], -1, 1) * 100
    evidence = f"p {p if p.startswith('<') else '= ' + p}, 95% interval {low:+z.1f} to {high:+z.1f} points"
    if arm["verdict"] == "inconclusive":
        return f"{opening}: inconclusive ({evidence}). More repeats or rows would narrow that."
    chance = "within chance" if arm["verdict"] == "within chance" else "beyond chance"
    return f"{opening}: the difference is {chance} ({evidence})."


def remarks(arms: list[Record]) -> list[str]:
    """How the results were obtained, and what granular balls saved."""
    methods = _methods(arms)
    lines = [
        f"{f'Method {mark}' if mark else 'Obtained by'}: {'; '.join(ways)}." for ways, mark in methods.items()
    ]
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
    return f"{name}: {rows}, {features}, {counted(len(facts['classes']), 'class')} in {facts['target']!r}"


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
        heading = _lines([describe_data(name, facts), f"{document['protocol']['text']}, {seeds}"])
        blocks += [heading, str(scores_table(arms)), str(costs_table(arms)), _lines(remarks(arms))]
    blocks += [str(published_table(document)), _lines(caveats(document)), _lines(verdict(document))]
    return "\n\n".join(filter(None, blocks))


def _lines(lines: list[str]) -> str:
    return "\n".join(map(printable, lines))
