"""A picture of granular balls over two features."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from qknn_core.errors import InputError
from qknn_core.estimators.granular import BallsEstimator
from qknn_core.messages import counted

_MOST_POINTS = 20_000


def plot_balls(
    model: BallsEstimator,
    X: ArrayLike,
    y: ArrayLike,
    *,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the rows `X`, coloured by `y`, under the balls of a fitted `GranularBalls` or `QGBkNNClassifier`.

    The axes are in the units of `X`, so a ball is an ellipse. Draws on `ax`, or on a new figure.
    """
    check_is_fitted(model)
    if model.n_features_in_ != 2:
        raise InputError(
            f"Balls can be drawn for 2 features, and this model has {model.n_features_in_}. "
            "Fit it on two columns, for example those that ChiSquareSelector(k=2) keeps."
        )
    rows, labels = validate_data(model, X, y, reset=False)
    shown = np.random.default_rng(0).permutation(len(rows))[:_MOST_POINTS]
    rows, labels = rows[shown], labels[shown]
    ax = ax or Figure(figsize=(6.4, 5.2), layout="constrained").subplots()
    units = np.ones(2) if model.range_ is None else model.range_.high - model.range_.low
    n_classes = len(model.classes_)
    colors = colormaps["tab10"] if n_classes <= 10 else colormaps["turbo"].resampled(n_classes)

    handles = []
    for index, label in enumerate(model.classes_):
        color, own = colors(index), model.ball_labels_ == label
        points, centers = rows[labels == label], model.centers_[own]
        ax.scatter(points[:, 0], points[:, 1], s=8, color=color, alpha=0.55, linewidths=0)
        for center, radius in zip(centers, model.radii_[own], strict=True):
            width, height = 2 * radius * units
            ax.add_patch(Ellipse(center, width, height, facecolor=(color, 0.15), edgecolor=color))
        handles.append(
            ax.scatter(centers[:, 0], centers[:, 1], s=36, color=color, edgecolors="black", zorder=3)
        )

    # Names and labels are the user's text, in which a dollar sign must not start a formula.
    names = getattr(model, "feature_names_in_", ("x0", "x1")) if feature_names is None else feature_names
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    ax.set_title(f"{counted(len(model.centers_), 'ball')} for {counted(model.sizes_.sum(), 'row')}")
    for text in ax.legend(handles, [str(label) for label in model.classes_], loc="best").get_texts():
        text.set_parse_math(False)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure
