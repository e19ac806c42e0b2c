"""The models of which a stored example is kept in every format.

`python tests/support/stored_models.py` writes the current format's. Never rewrite a released format's.
"""

import json
from pathlib import Path

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, SVR

from qknn_core import (
    QSVC,
    ChiSquareSelector,
    GranularBalls,
    ProjectedFeatures,
    QGBkNNClassifier,
    QKNNClassifier,
    QKNNRegressor,
    QNNClassifier,
    QuantumKernel,
    QuantumNeighbors,
    load_dataset,
    save,
)
from qknn_core.estimators.preprocessing import with_encoding
from qknn_core.estimators.validation import densified
from qknn_core.storage.files import VERSION
from qknn_encoders import PhaseEncoder

IRIS = load_dataset("iris")
X, Y, QUERIES = IRIS.X[::7], IRIS.y[::7], IRIS.X[3::20]
FIXTURES = Path(__file__).parents[1] / "qknn_core/storage/fixtures"

MODELS = {
    "classifier": QKNNClassifier(3, weights="distance", encoder=PhaseEncoder(span=2)),
    "readings": QKNNClassifier(distance="bloch", shots=20, random_state=np.random.default_rng(0)),
    "frozen": QKNNClassifier(
        noise="bit_flip:p=0.3,frozen=true+readout:p=0.1", code="repetition", random_state=1
    ),
    "mahalanobis": QKNNRegressor(encoder="amplitude", distance="mahalanobis"),
    "balls": GranularBalls("iterative:centers=mean", random_state=0),
    "qgbknn": with_encoding(QGBkNNClassifier(random_state=0)),
    "qnn": make_pipeline(ChiSquareSelector(3), QNNClassifier(max_iter=2, random_state=0)),
    "svc": make_pipeline(
        SimpleImputer(), StandardScaler(), PCA(3, whiten=True), QuantumKernel("zz"), SVC(kernel="precomputed")
    ),
    "qsvc": QSVC(probability=True, class_weight="balanced", mitigation="depolarizing"),
    "projected_kernel": QSVC("zz", distance="bloch", C=[1, 10]),
    "projected_features": ProjectedFeatures("iqp", 2),
    "learned": QKNNClassifier(7, weights="fidelity", learn=True),
    "learned_weights": QSVC("cosets:tilt=0.5", C=10, learn=True),
    "imported": QuantumKernel(
        "OPENQASM 3; input array[float, 4] x; qubit[2] q; h q; cry(sin(x[0])) q[0], q[1];"
        "rz(x[1] ** 2) q[0]; rx(x[2] - x[3] / 2) q[1];"
    ),
    "states": QKNNClassifier(3, encoder="state"),
    "graph": QuantumNeighbors(3),
    "ridge": make_pipeline(
        MinMaxScaler(), MaxAbsScaler(), QuantumKernel(), KernelRidge(kernel="precomputed")
    ),
    "logistic": make_pipeline(
        make_pipeline(RobustScaler(quantile_range=(10, 90)), Normalizer()),
        "passthrough",
        VarianceThreshold(),
        QuantumKernel(),
        LogisticRegression(class_weight={0: 2}),
    ),
    "svr": make_pipeline(QuantileTransformer(n_quantiles=5), QuantumKernel(), SVR(kernel="precomputed")),
    "nested": make_pipeline(
        ColumnTransformer([("kernel", QuantumKernel(), [0, 1])], remainder=StandardScaler()),
        VotingClassifier(
            [("forest", RandomForestClassifier(2, random_state=0)), ("qknn", QKNNClassifier(3))],
            voting="soft",
        ),
    ),
}


def outputs(model):
    methods = ("predict", "predict_proba", "decision_function", "transform", "apply")
    return {name: densified(getattr(model, name)(QUERIES)) for name in methods if hasattr(model, name)}


def exact_outputs(model):
    """What follows from the stored state alone, without fresh random draws."""
    if getattr(model, "noise", None) or getattr(model, "shots", None):
        return {"distances": model.set_params(shots=None).kneighbors()[0]}
    return outputs(model)


if __name__ == "__main__":
    folder, expected = FIXTURES / f"format-{VERSION}", {}
    folder.mkdir(exist_ok=True)
    for name, model in MODELS.items():
        save(model.fit(X, Y), folder / f"{name}.qknn")
        expected[name] = {method: found.tolist() for method, found in exact_outputs(model).items()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
