"""Default settings are level with scaled classical k-NN on awkward tables."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, OneClassSVM

from qknn_core import QGBkNNClassifier, QKNNClassifier, QKNNRegressor, QuantumKernel, read_table, track
from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.cli import main
from qknn_core.estimators.resolution import ResolutionWarning
from qknn_core.interfaces import Encoder
from qknn_encoders import PhaseEncoder

pytestmark = pytest.mark.filterwarnings("error::qknn_core.estimators.resolution.ResolutionWarning")

SPANNED = ["phase", "angle", "ising_xy", "ising_xy:coupling=data", "zz", "iqp"]
KINDS = {
    "binary": lambda Z: Z > 0,
    "ordinal": lambda Z: np.digitize(Z, [-0.5, 0.5]),
    "one-hot": lambda Z: np.eye(3)[np.digitize(Z, [-0.5, 0.5])].reshape(len(Z), -1),
    "sparse": lambda Z: np.maximum(Z - 1.5, 0),
    "heavy-tailed": np.exp,
    "sentinels": lambda Z: np.where(np.random.default_rng(0).random(Z.shape) < 0.01, -9999, Z),
}
IRIS_X, IRIS_Y = load_iris(return_X_y=True)
FOLDS = StratifiedKFold(shuffle=True, random_state=0)
CLASSICAL = make_pipeline(MinMaxScaler(), KNeighborsClassifier())


def table(kind, n_features, seed=0):
    """300 training rows and 300 queries of three classes."""
    rng = np.random.default_rng([seed, n_features])
    y = rng.integers(3, size=600)
    Z = rng.normal(size=(3, n_features))[y] * 3 / n_features**0.4 + rng.normal(size=(600, n_features))
    X = KINDS[kind](Z).astype(float)
    return X[:300], y[:300], X[300:], y[300:]


def assert_level(model, peer, X, y, queries, truth):
    """No worse than the peer by more than three standard errors of the paired difference."""
    gains = np.subtract(*((m.fit(X, y).predict(queries) == truth) * 1.0 for m in (model, peer)))
    assert gains.mean() >= -3 * gains.std() / np.sqrt(len(gains))


@pytest.mark.parametrize("n_features", [8, 60])
@pytest.mark.parametrize("kind", KINDS)
def test_every_model_is_level_with_its_classical_peer(kind, n_features):
    data = table(kind, n_features)
    assert_level(QKNNClassifier(), CLASSICAL, *data)
    assert_level(QKNNClassifier(shots=1024, random_state=0), CLASSICAL, *data)
    svc = make_pipeline(QuantumKernel(), SVC(kernel="precomputed"))
    assert_level(svc, make_pipeline(MinMaxScaler(), SVC()), *data)


@pytest.mark.parametrize("kind", ["binary", "sparse", "heavy-tailed"])
def test_more_features_than_rows(kind):
    for model in (QKNNClassifier(), QKNNClassifier(distance="bloch", shots=1024, random_state=0)):
        assert_level(model, CLASSICAL, *table(kind, 500))


@pytest.mark.parametrize("shots", [None, 1024])
@pytest.mark.parametrize("encoder", SPANNED)
def test_every_span_fits_binary_features(encoder, shots):
    assert_level(QKNNClassifier(encoder=encoder, shots=shots, random_state=0), CLASSICAL, *table("binary", 8))
    model = QKNNClassifier(1, encoder=encoder, shots=shots, random_state=0).fit([[0] * 4, [1] * 4], [0, 1])
    assert model.predict([[1, 1, 1, 0], [0, 1, 0, 0]]).tolist() == [1, 0]


@pytest.mark.parametrize("shots", [None, 1024])
def test_balls_cover_one_hot_rows(shots):
    model = QGBkNNClassifier(shots=shots, random_state=0)
    X, y, queries, truth = table("one-hot", 30)
    assert model.fit(X, y).score(queries, truth) > NearestCentroid().fit(X, y).score(queries, truth) - 0.1


@pytest.mark.parametrize(("name", "target"), [("soybean.arff", "class"), ("vote.arff", "Class")])
def test_one_hot_tables(data_file, name, target):
    read = read_table(data_file(name), target)
    X = pd.get_dummies(read.X).to_numpy(dtype=float)
    classical = cross_val_score(CLASSICAL, X, read.y, cv=FOLDS).mean()
    for shots, allowed in ((None, 0.02), (1024, 0.03)):
        model = QKNNClassifier(shots=shots, random_state=0)
        assert cross_val_score(model, X, read.y, cv=FOLDS).mean() > classical - allowed


def test_digits():
    X, y = load_digits(return_X_y=True)
    for model in (
        QKNNClassifier(shots=1024, random_state=0),
        make_pipeline(QuantumKernel(), SVC(kernel="precomputed")),
    ):
        assert_level(model, CLASSICAL, X[::2], y[::2], X[1::2], y[1::2])
    components = PCA(8, random_state=0).fit_transform(X)
    assert cross_val_score(QKNNClassifier(encoder="zz"), components, y, cv=FOLDS).mean() > 0.93


def test_regression_on_binary_columns():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1500, 20))
    y = X @ rng.normal(size=20)
    ours, theirs = (
        model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        for model in (QKNNRegressor(), KNeighborsRegressor())
    )
    assert ours > theirs - 0.03


def test_survey_answers_through_the_command_line(tmp_path, capsys):
    X, y, queries, truth = table("ordinal", 40)
    for name, rows, labels in (("train", X, y), ("new", queries, truth)):
        answers = pd.DataFrame(np.array(["no", "maybe", "yes"])[rows.astype(int)]).add_prefix("q")
        answers.assign(label=labels).to_csv(tmp_path / f"{name}.csv", index=False)
    train, new, model, out = (str(tmp_path / n) for n in ("train.csv", "new.csv", "model.qknn", "out.csv"))
    assert main(["fit", train, "-o", model]) == main(["predict", model, new, "-o", out]) == 0
    one_hot = table("one-hot", 40)
    classical = CLASSICAL.fit(*one_hot[:2]).score(*one_hot[2:])
    assert (pd.read_csv(out)["prediction"] == truth).mean() > classical - 0.02


@pytest.mark.parametrize("search", ["auto", "exhaustive"])
@pytest.mark.parametrize("sentinels", [[1e13], [-9999], [1e13, -9999, 999, -9999]])
def test_sentinel_rows_leave_the_other_rows_apart(sentinels, search):
    X = np.vstack([IRIS_X[::2], np.outer(sentinels, np.ones(4))])
    model = QKNNClassifier(search=search).fit(X, [*IRIS_Y[::2], *[0] * len(sentinels)])
    clean = CLASSICAL.fit(IRIS_X[::2], IRIS_Y[::2])
    np.testing.assert_array_equal(model.predict(IRIS_X[1::2]), clean.predict(IRIS_X[1::2]))
    distances, indices = model.kneighbors(X[75:76], 1)
    assert distances[0, 0] == 0 and indices[0, 0] == 75


@pytest.mark.parametrize("encoder", SPANNED)
def test_anomalies_far_below_a_skewed_range_stand_out(encoder):
    X, normal, anomalies = np.random.default_rng(0).exponential(size=(3, 200, 4))
    model = make_pipeline(QuantumKernel(encoder), OneClassSVM(kernel="precomputed", nu=0.1)).fit(X)
    scores = model.decision_function(np.vstack([normal, anomalies - 50]))
    assert roc_auc_score([1] * 200 + [0] * 200, scores) > 0.97


@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize("encoder", ["phase", "angle", "iqp"])
def test_a_query_only_gets_farther_as_it_leaves_the_range(encoder, direction):
    queries = 0.5 + direction * np.geomspace(0.5, 1e300, 5000)[:, None]
    fidelities = QuantumKernel(encoder).fit([[0], [0.5], [1]]).transform(queries)
    assert (np.diff(fidelities, axis=0) < 1e-12).all() and fidelities[-1].max() < 0.95


@pytest.mark.parametrize("kind", KINDS)
def test_all_angles_lie_within_half_a_turn(kind):
    X, y, _, _ = table(kind, 40)
    model = QKNNClassifier().fit(X, y)
    extremes = model.range_.scale(np.outer([-1e300, 1e300], np.ones(X.shape[1])))
    assert np.ptp(extremes) * model.encoder_.span_ <= np.pi + 1e-12


def test_the_span_depends_on_the_rows_alone():
    X, y, _, _ = table("binary", 40)
    X, y, given = np.tile(X, (10, 1)), np.tile(y, 10), PhaseEncoder()
    with track() as usage:
        spans = {
            QKNNClassifier(encoder=given, **options).fit(X, y).encoder_.span_
            for options in ({}, {"shots": 16}, {"backend": "native:reference=true", "random_state": 1})
        }
    assert len(spans) == 1 and usage.shots == 0 and vars(given) == {"span": "auto"}
    # Copies of a row are no sign that new rows will lie close.
    assert spans.pop() < 1.25 * QKNNClassifier().fit(X[:300], y[:300]).encoder_.span_


@pytest.mark.parametrize(
    ("encoder", "scaler", "span"),
    [
        ("phase:span=2", "minmax", 2),
        ("angle:span=2", "minmax", 2),
        ("angle:bits=3", "minmax", np.pi),
        ("phase", None, np.pi),
        ("iqp", None, np.pi),
        ("zz", None, 1),
    ],
)
def test_spans_that_are_not_fitted(encoder, scaler, span):
    assert QuantumKernel(encoder, scaler=scaler).fit(IRIS_X / 8).encoder_.span_ == span


def test_an_encoder_without_fit_gets_features_from_0_to_1():
    @dataclass
    class Roots(Encoder):
        def circuit(self, n_features):
            return Circuit(n_features, [gate("ry", q, angle=Slot(q, np.pi)) for q in range(n_features)])

        def angles(self, X):
            return np.sqrt(X) * (1 - np.sqrt(1 - X))

    X = np.vstack([IRIS_X, [1e13, -9999, 1, 1]])
    assert np.isfinite(QuantumKernel(Roots()).fit(X).transform([[-1e9] * 4, [1e9] * 4])).all()


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"encoder": "phase:span=pi"}, "binary", "fidelity 0.*Leave out the span"),
        ({"encoder": "phase:span=2pi"}, "binary", "whole turns"),
        ({"scaler": None}, "binary", "fidelity 0.*scaler='minmax'"),
        ({"encoder": "basis"}, "binary", "fidelity 0.*hamming"),
        ({"encoder": "phase:span=2", "shots": 1024}, "ordinal", "below the noise of shots=1024"),
        ({"encoder": "phase:span=0.001", "shots": 1024}, "ordinal", "too alike"),
    ],
)
def test_settings_that_hide_the_neighbours_are_named(options, kind, message):
    with pytest.warns(ResolutionWarning, match=message):
        QKNNClassifier(**options).fit(*table(kind, 40)[:2])


def test_sound_settings_get_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        QKNNClassifier(shots=4).fit(IRIS_X, IRIS_Y).plan(IRIS_X[:2])
        QKNNClassifier(encoder="phase:span=pi", shots=1024).fit(IRIS_X, IRIS_Y)
        QKNNClassifier(encoder="phase:span=pi", distance="bloch").fit(*table("binary", 40)[:2])


def test_the_command_line_says_a_warning_once_in_plain_words(tmp_path, caplog):
    X, y, _, _ = table("binary", 40)
    pd.DataFrame(X).add_prefix("q").assign(label=y).to_csv(tmp_path / "bits.csv", index=False)
    with warnings.catch_warnings(action="always"):
        assert main(["run", str(tmp_path / "bits.csv"), "--encoder", "phase:span=pi"]) == 0
    (said,) = [message for message in caplog.messages if "fidelity 0" in message]
    assert said.startswith("With these settings") and "\n" not in said
