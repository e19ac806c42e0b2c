import io
import json
import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC

from qknn_core import (
    ChiSquareSelector,
    GranularBalls,
    QGBkNNClassifier,
    QKNNClassifier,
    QKNNRegressor,
    QNNClassifier,
    QuantumKernel,
    hookimpl,
    load,
    load_dataset,
    save,
    track,
)
from qknn_core.errors import InputError, PluginError
from qknn_core.estimators.preprocessing import with_encoding
from qknn_core.registry import registered
from qknn_core.storage import steps_of
from qknn_core.storage.files import VERSION
from qknn_core.storage.schema import SCHEMAS
from qknn_encoders import PhaseEncoder
from qknn_native.backend import NativeBackend

IRIS = load_dataset("iris")
X, Y, QUERIES = IRIS.X[::7], IRIS.y[::7], IRIS.X[3::20]
FIXTURES = Path(__file__).with_name("fixtures")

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
}


def outputs(model):
    methods = ("predict", "predict_proba", "decision_function", "transform", "apply")
    return {name: getattr(model, name)(QUERIES) for name in methods if hasattr(model, name)}


def exact_outputs(model):
    """What follows from the stored state alone, without fresh random draws."""
    if getattr(model, "noise", None) or getattr(model, "shots", None):
        return {"distances": model.set_params(shots=None).kneighbors()[0]}
    return outputs(model)


@pytest.fixture
def path(tmp_path):
    save(QKNNClassifier().fit(X, Y), tmp_path / "model.qknn")
    return tmp_path / "model.qknn"


def rewrite(path, change=lambda manifest: None, **replaced):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)} | replaced).items():
            archive.writestr(name, content)


def test_every_storable_class_is_tested():
    tested = {type(step) for model in MODELS.values() for step in steps_of(model)}
    assert tested == {schema.estimator for schema in SCHEMAS.values()}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_answers_exactly_as_before(path, name, classes):
    model = clone(MODELS[name]).fit(X, Y % classes)
    save(model, path)
    with track() as usage:
        loaded = load(path)
    assert usage.circuits == 0
    for before, after in zip(steps_of(model), steps_of(loaded), strict=True):
        if type(before).__module__.startswith("qknn"):
            assert {name for name in vars(before) if name.endswith("_")} <= vars(after).keys()
    np.testing.assert_equal(outputs(loaded), outputs(model))
    save(loaded, path.with_name("again"))
    np.testing.assert_equal(outputs(load(path.with_name("again"))), outputs(model))


@pytest.mark.parametrize("version", range(1, VERSION + 1))
@pytest.mark.parametrize("name", MODELS)
def test_files_of_every_format_still_open(version, name):
    folder = FIXTURES / f"format-{version}"
    found = exact_outputs(load(folder / f"{name}.qknn"))
    for method, expected in json.loads((folder / "expected.json").read_text())[name].items():
        np.testing.assert_allclose(found[method], expected, atol=1e-8)


def test_column_names_labels_and_output_format_survive(path):
    frame, labels = pd.DataFrame(X, columns=[*"abcé"]), np.array(["=1", "ü", "<b>"], dtype=object)[Y]
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), QKNNClassifier()).fit(
        frame, labels
    )
    save(model, path)
    assert load(path).predict(frame).tolist() == model.predict(frame).tolist()
    assert isinstance(load(path)[0].transform(frame), pd.DataFrame)


class Custom(PhaseEncoder):
    name = "custom"


@dataclass
class Private(NativeBackend):
    name = "private"
    api_token: str | None = None
    device: object = None


PLUGINS = SimpleNamespace(
    qknn_encoders=hookimpl(lambda: [Custom]), qknn_backends=hookimpl(lambda: [Private]), __name__="mine"
)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(FunctionTransformer(np.abs), QKNNClassifier()), "Cannot save a FunctionTransformer"),
        (QKNNClassifier(encoder=Custom()), "Custom is not a registered plugin"),
        (SVC(), "kernel='precomputed'"),
        (type("QKNNClassifier", (QKNNClassifier,), {})(), "Cannot save a QKNNClassifier"),
    ],
)
def test_what_cannot_be_stored_is_refused_and_the_old_file_stays(path, model, message):
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        save(model.fit(X, Y), path)
    with pytest.raises(InputError, match="not fitted"):
        save(QKNNClassifier(), path)
    assert path.read_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(QKNNRegressor().fit(X, Y), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    "backend",
    [
        "private:api_token=hunter2",
        Private(api_token="hunter2"),
        Private(device="https://me:hunter2@localhost"),
        Private(device=SimpleNamespace(token="hunter2")),
    ],
)
def test_credentials_and_sdk_objects_stay_out_and_no_other_backend_steps_in(path, backend):
    with registered(PLUGINS):
        model = QKNNClassifier(backend=backend).fit(X, Y)
        save(model, path)
        assert b"hunter2" not in path.read_bytes()
        with pytest.raises(PluginError, match="--backend"):
            load(path).predict(QUERIES)
        np.testing.assert_equal(outputs(load(path, backend="native")), outputs(model))


def test_an_sdk_device_given_directly_is_not_stored(path):
    save(QKNNClassifier(backend=pytest.importorskip("cirq").Simulator(), shots=10).fit(X, Y), path)
    with pytest.raises(PluginError, match=r"\(Simulator\) held an object"):
        load(path).predict(QUERIES)


def test_a_missing_backend_can_be_replaced_and_a_missing_encoder_is_named(path):
    with registered(PLUGINS):
        save(QKNNClassifier(1, backend="private").fit(X, Y), path)
        save(QKNNClassifier(encoder="custom").fit(X, Y), path.with_name("custom"))
    with pytest.raises(PluginError, match=r"Unknown backend 'private'.*--backend"):
        load(path).predict(X)
    assert load(path, backend="native").score(X, Y) == 1
    with pytest.raises(PluginError, match=r"Unknown encoder 'custom'.*install the package"):
        load(path.with_name("custom"))


def test_a_file_cannot_grant_a_budget(path):
    rewrite(path, lambda manifest: manifest["model"]["options"].update(budget=10**9))
    assert load(path).budget is None


def test_a_cut_off_or_altered_file(path):
    whole = path.read_bytes()
    for end in range(0, len(whole), 97):
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match="cut off or damaged"):
            load(path)
    path.write_bytes(whole.replace(b'"n_neighbors": 5', b'"n_neighbors": 6'))
    with pytest.raises(InputError, match="cut off or damaged"):
        load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(version=2, model=None), "newer format 2.*Upgrade"),
        (lambda manifest: manifest.update(format="other"), "not a qknn model file"),
        (lambda manifest: manifest["model"].update(type="os.system"), "does not know"),
        (lambda manifest: manifest["model"]["fitted"].pop("rows"), "damaged"),
        (
            lambda manifest: manifest["model"]["fitted"].update(n_features_in=9, range=None),
            "angles do not fit",
        ),
    ],
)
def test_a_file_that_is_newer_or_wrong(path, change, message):
    rewrite(path, change)
    with pytest.raises(InputError, match=message):
        load(path)


def test_no_pickle_is_ever_opened(path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (path.with_name("ran"),)

    pickled = io.BytesIO()
    np.save(pickled, np.array([Marker()]), allow_pickle=True)
    rewrite(path, **{"arrays/0.npy": pickled.getvalue()})
    path.with_name("pickle").write_bytes(pickle.dumps(Marker()))
    for file in (path, path.with_name("pickle")):
        with pytest.raises(InputError):
            load(file)
    assert not path.with_name("ran").exists()


if __name__ == "__main__":  # run once for each new format; the folders of older ones are never rewritten
    folder, expected = FIXTURES / f"format-{VERSION}", {}
    folder.mkdir(parents=True)
    for name, model in MODELS.items():
        save(model.fit(X, Y), folder / f"{name}.qknn")
        expected[name] = {method: found.tolist() for method, found in exact_outputs(model).items()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
