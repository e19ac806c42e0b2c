import numpy as np
import pennylane as qml
import pytest
from scipy.optimize import approx_fprime
from sklearn.datasets import make_blobs
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from qknn_core import ChiSquareSelector, QNNClassifier, track
from qknn_core.errors import InputError
from qknn_core.execution import Executor


def objective(n_features, n_classes, **options):
    """The loss and gradient as a function of the weights, with the data and a fitted model."""
    rng = np.random.default_rng(0)
    X, y = rng.random((6, n_features)), np.arange(6) % n_classes
    shots, backend = options.pop("shots", None), options.pop("backend", "native")
    model = QNNClassifier(max_iter=1, random_state=0, **options).fit(X, y)
    scaled = MinMaxScaler().fit_transform(X)
    lab, network = (
        Executor(model.set_params(shots=shots, backend=backend).run_config(), "fit", X),
        model._network(),
    )
    return (
        (lambda weights: model._loss_and_gradient(weights, lab, network, network.table(lab.rng, scaled), y)),
        X,
        y,
        model,
    )


@pytest.mark.parametrize(
    ("n_features", "n_classes", "reupload"), [(4, 3, False), (3, 2, False), (9, 2, True), (7, 3, False)]
)
def test_loss_and_gradient_equal_pennylanes(n_features, n_classes, reupload):
    ours, X, y, model = objective(n_features, n_classes, reupload=reupload)
    n_layers, n, _ = model.weights_.shape
    X = MinMaxScaler().fit_transform(X)

    @qml.qnode(qml.device("default.qubit", wires=n))
    def outputs(weights):
        for layer in range(n_layers):
            if reupload or not layer:
                qml.AngleEmbedding(
                    model.span_ * X[:, (layer * n + np.arange(n)) % n_features], range(n), rotation="Y"
                )
            qml.StronglyEntanglingLayers(weights[layer : layer + 1], range(n), ranges=[layer % (n - 1) + 1])
        return [qml.expval(qml.Z(qubit)) for qubit in range(n_classes)]

    def loss(weights, readout, intercept):
        z = 8 * (readout.T @ qml.numpy.stack(outputs(weights)[: len(readout)]) + intercept[:, None])
        logits = qml.numpy.stack([z[0], 0 * z[0]]) if n_classes == 2 else z
        entropy = qml.numpy.log(qml.numpy.exp(logits).sum(axis=0)) - logits[y, np.arange(len(y))]
        return entropy.mean() + 0.015 * ((readout - np.eye(len(readout))) ** 2).sum() / len(readout)

    trained = [qml.numpy.array(part) for part in (model.weights_, model.readout_, model.intercept_)]
    value, gradient = ours(model._packed())
    assert value == pytest.approx(float(loss(*trained)), abs=1e-10)
    np.testing.assert_allclose(gradient, np.concatenate(qml.grad(loss)(*trained), axis=None), atol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise": "depolarizing:p=0.05,placement=gate+readout:p=0.1"},
        {"noise": "bit_flip:p=0.1", "code": "repetition"},
    ],
)
def test_gradient_equals_finite_differences(options):
    function, *_, model = objective(2, 3, n_layers=2, **options)
    weights = model._packed()
    np.testing.assert_allclose(
        function(weights)[1], approx_fprime(weights, lambda w: function(w)[0], 1e-7), atol=1e-5
    )


@pytest.mark.parametrize("backend", ["native:reference=true", "qiskit", "cirq", "braket", "pennylane"])
def test_parameter_shift_and_prediction_on_every_backend(backend):
    adjoint, X, _, model = objective(2, 2, n_layers=1)
    shifted, *_ = objective(2, 2, n_layers=1, backend=backend)
    weights, expected = model._packed(), model.predict_proba(X)
    np.testing.assert_allclose(shifted(weights)[1], adjoint(weights)[1], atol=1e-9)
    np.testing.assert_allclose(model.set_params(backend=backend).predict_proba(X), expected, atol=1e-9)


@pytest.mark.parametrize(("name", "least"), [("breast_cancer", 0.95), ("iris", 0.93), ("banknote", 0.98)])
def test_accuracy(dataset, name, least):
    data, cv = dataset(name), StratifiedShuffleSplit(10, test_size=0.2, random_state=0)
    model = make_pipeline(ChiSquareSelector(k=24), QNNClassifier(random_state=0))
    assert cross_val_score(model, data.X, data.y, cv=cv).mean() >= least


def test_training_with_shots_learns_and_spends_its_plan():
    X, y = make_blobs(60, centers=[[0, 0], [5, 5]], random_state=0)
    model = QNNClassifier(2, shots=100, max_iter=25, batch_size=8, random_state=0)
    plan = model.plan_fit(X, y)
    with track() as usage:
        model.fit(X, y)
    assert usage.shots == plan.shots == 25 * 8 * (2 * model.weights_.size + 1) * 100
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("n_classes", [3, 9])
def test_more_classes_than_features(n_classes):
    X, y = make_blobs(
        20 * n_classes, centers=[divmod(c, 3) for c in range(n_classes)], cluster_std=0.08, random_state=0
    )
    model = QNNClassifier(random_state=0).fit(X, y)
    assert model.score(X, y) > 0.95
    assert np.all(np.diff(model.loss_history_) <= 0)


@pytest.mark.parametrize(
    ("options", "n_features"), [({}, 193), ({"reupload": False}, 30), ({"n_qubits": 2, "n_layers": 2}, 5)]
)
def test_too_many_features_names_feature_selection(options, n_features):
    with pytest.raises(InputError, match=f"Got {n_features} features.*feature selection.*ChiSquareSelector"):
        QNNClassifier(**options).fit(np.zeros((4, n_features)), [0, 1, 0, 1])


def noisy_codes(n_columns, levels):
    """Four classes, each a random word with 15% of its letters redrawn; one-hot past two levels."""
    rng, y = np.random.default_rng(0), np.arange(240) % 4
    words = rng.integers(levels, size=(4, n_columns))[y]
    words = np.where(rng.random(words.shape) < 0.15, rng.integers(levels, size=words.shape), words)
    return words if levels == 2 else np.eye(levels)[words].reshape(len(y), -1), y


TASKS = {
    "30 classes": make_blobs(360, 8, centers=30, random_state=0),
    "30 classes on a line": make_blobs(360, centers=np.arange(30)[:, None], cluster_std=0.08, random_state=0),
    "36 features": make_blobs(240, 36, centers=3, cluster_std=4, random_state=0),
    "100 features": make_blobs(120, 100, centers=2, cluster_std=4, random_state=0),
    "binary": noisy_codes(24, 2),
    "one-hot": noisy_codes(10, 3),
    "unbalanced": make_blobs([300, 30, 12], 10, cluster_std=2, random_state=0),
}


@pytest.mark.parametrize("task", TASKS)
def test_the_default_holds_tasks_whose_classes_are_far_apart(task):
    train, test, y, truth = train_test_split(*TASKS[task], stratify=TASKS[task][1], random_state=0)
    model = QNNClassifier(random_state=0).fit(train, y)
    assert balanced_accuracy_score(truth, model.predict(test)) >= 0.95
    assert balanced_accuracy_score(truth, model.set_params(shots=1024).predict(test)) >= 0.93


def test_without_a_scaler_features_are_embedded_as_given():
    assert QNNClassifier(scaler=None, max_iter=1).fit(*TASKS["binary"]).span_ == np.pi


@pytest.mark.parametrize(
    ("options", "n_classes", "remedy"),
    [({}, 256, "use QKNNClassifier"), ({"n_qubits": 3}, 8, "Raise n_qubits")],
)
def test_too_many_classes_are_refused_with_a_remedy(options, n_classes, remedy):
    with pytest.raises(InputError, match=f"{n_classes} classes.*{remedy}"):
        QNNClassifier(**options).fit(np.zeros((2 * n_classes, 2)), np.arange(2 * n_classes) // 2)
