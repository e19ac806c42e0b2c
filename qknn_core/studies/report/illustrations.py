"""Pictures of a study's circuits and balls. Made on the built-in simulator, they cost no shots."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from qknn_core.circuit import Circuit
from qknn_core.circuit.drawing import draw_figure
from qknn_core.errors import InputError
from qknn_core.estimators.network import Network
from qknn_core.estimators.preprocessing import TableEncoder
from qknn_core.estimators.selection import ChiSquareSelector
from qknn_core.execution import Noise
from qknn_core.interfaces import Encoder
from qknn_core.registry import resolve
from qknn_core.studies.balls import plot_balls
from qknn_core.studies.circuits import build_circuit
from qknn_core.studies.spec.data import Data
from qknn_core.studies.spec.models import MODELS, configured, with_plugin_options
from qknn_core.studies.spec.study import Record

DRAWN_FEATURES = 3

_MOST_CIRCUITS = 8
_MOST_BALL_PLOTS = 4
_MOST_ROWS = 5000
_TITLE_INCHES = 0.3


def circuits(arms: list[Record]) -> dict[str, Figure]:
    """Each different template, for a few features and without noise."""
    templates: dict[str, Circuit] = {}
    for arm in arms:
        if arm["model"] == "qnn":
            network = Network(
                DRAWN_FEATURES, DRAWN_FEATURES, 2, _kept(arm, "reupload").get("reupload", True), 1, Noise()
            )
            templates["QNN circuit, two layers"] = network.circuit
        elif arm["model"] in MODELS and _is_named(arm):
            model = configured("qknn", _kept(arm, "encoder", "distance"))
            name = f"{model.distance} circuit, {model.encoder} encoder"
            if name not in templates:
                width = resolve(Encoder, model.encoder).fixed_features() or DRAWN_FEATURES
                templates[name] = build_circuit(model.encoder, width, distance=model.distance)
    return {name: titled(name, circuit) for name, circuit in list(templates.items())[:_MOST_CIRCUITS]}


def _is_named(arm: Record) -> bool:
    """Whether its plugins can be made again from the results, which hold an object as text alone."""
    try:
        configured("qgbknn", _kept(arm, "splitter", "encoder", "distance"))
    except InputError:
        return False
    return not any("<" in str(value) for value in _kept(arm, "splitter", "encoder", "distance").values())


def _takes_two_features(arm: Record) -> bool:
    encoder = resolve(Encoder, configured("qknn", _kept(arm, "encoder")).encoder)
    return not encoder.takes_states and encoder.fixed_features() in (None, 2)


def titled(title: str, circuit: Circuit) -> Figure:
    figure = draw_figure(circuit, width=10.5)
    width, height = figure.get_size_inches()
    figure.set_size_inches(full := max(width, 0.085 * len(title)), height + _TITLE_INCHES)
    figure.axes[0].set_position((0, 0, width / full, height / (height + _TITLE_INCHES)))
    figure.text(0.08 / full, 1 - 0.08 / figure.get_figheight(), title, va="top")
    return figure


def balls(arms: list[Record], data: Data) -> dict[str, Figure]:
    """Each splitter's balls, fitted afresh on the two features that say most about the class."""
    splitters = {
        arm["options"].get("splitter", "adaptive"): arm
        for arm in arms
        if arm["model"] == "qgbknn" and _is_named(arm)
    }
    splitters = {name: arm for name, arm in splitters.items() if _takes_two_features(arm)}
    if not splitters:
        return {}
    shown = np.sort(np.random.default_rng(0).permutation(len(data.targets))[:_MOST_ROWS])
    X, names = data.table.take(shown), np.array(data.table.feature_names)
    if data.table.needs_encoding:
        encoder = TableEncoder().fit(X)
        X, names = (
            encoder.transform(X),
            np.char.add(encoder.get_feature_names_out(names).astype(str), ", scaled"),
        )
    if len(names) < 2:
        return {}
    best, labels = ChiSquareSelector(2).fit(X, data.targets[shown]).get_support(), data.table.y[shown]
    drawn = {}
    for splitter, arm in list(splitters.items())[:_MOST_BALL_PLOTS]:
        model = configured("qgbknn", _kept(arm, "splitter", "encoder", "distance")).set_params(random_state=0)
        ax = Figure(figsize=(5.4, 4.2), layout="constrained").subplots()
        figure = plot_balls(
            model.fit(X[:, best], labels), X[:, best], labels, feature_names=list(names[best]), ax=ax
        )
        ax.set_title(f"{splitter}: {ax.get_title()}")
        drawn[f"{arm['dataset']} balls {splitter}"] = figure
    return drawn


def _kept(arm: Record, *names: str) -> dict[str, Any]:
    options = arm["candidates"][0] if arm["candidates"] else arm["options"]
    options = with_plugin_options(arm["model"], options)
    return {name: options[name] for name in names if name in options}
