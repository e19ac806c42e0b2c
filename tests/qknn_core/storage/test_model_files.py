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
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    StandardScaler,
)

from qknn_core import (
    QKNNClassifier,
    QKNNRegressor,
    hookimpl,
    load,
    save,
    track,
)
from qknn_core.errors import InputError, PluginError
from qknn_core.registry import registered
from qknn_core.storage import parts_of, steps_of
from qknn_core.storage.files import VERSION
from qknn_core.storage.schema import SCHEMAS
from qknn_distances import MahalanobisDistance
from qknn_encoders import PhaseEncoder
from qknn_native.backend import NativeBackend
from support.stored_models import FIXTURES, MODELS, QUERIES, X, Y, exact_outputs, outputs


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
    assert tested >= {schema.estimator for schema in SCHEMAS.values()}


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


def test_every_format_has_stored_examples():
    assert all(
        len(list(FIXTURES.glob(f"format-{version}/*.qknn"))) >= 10 for version in range(1, VERSION + 1)
    )
    assert {file.stem for file in FIXTURES.glob(f"format-{VERSION}/*.qknn")} == MODELS.keys()


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("*/*.qknn")), ids=lambda f: f"{f.parent.name}-{f.stem}")
def test_files_of_every_format_still_open_and_can_be_saved_again(file, path):
    save(load(file), path)
    for found in (exact_outputs(load(file)), exact_outputs(load(path))):
        for method, expected in json.loads(file.with_name("expected.json").read_text())[file.stem].items():
            np.testing.assert_allclose(found[method], expected, atol=1e-8)


@pytest.mark.parametrize(
    "change",
    [
        lambda svc: svc["fitted"].update(n_features_in=2),
        lambda svc: svc["fitted"].update(dual_coef=svc["fitted"]["intercept"]),
        lambda svc: svc["fitted"].update(n_support=svc["fitted"]["support"]),
        lambda svc: svc["fitted"].pop("classes"),
        lambda svc: svc["options"].update(kernel="rbf"),
    ],
)
def test_an_inconsistent_svc_of_format_1_is_refused(path, change):
    path.write_bytes((FIXTURES / "format-1/svc.qknn").read_bytes())
    rewrite(path, lambda manifest: change(manifest["model"]["steps"][-1][1]))
    with pytest.raises(InputError, match="do not fit"):
        load(path)


@pytest.mark.parametrize(("stored", "asked_for"), [(64, None), (500, 500)])
def test_the_default_trajectories_of_format_1_do_not_count_as_asked_for(path, stored, asked_for):
    path.write_bytes((FIXTURES / "format-1/classifier.qknn").read_bytes())
    backend = {"name": "native", "options": {"reference": False, "trajectories": stored}, "fitted": {}}
    rewrite(path, lambda manifest: manifest["model"]["options"].update(backend=backend))
    assert load(path).backend.trajectories == asked_for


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
        (make_pipeline(FunctionTransformer(lambda X: X), QKNNClassifier()), "FunctionTransformer.*lambda"),
        (QKNNClassifier(encoder=Custom()), "Custom is not a registered plugin"),
        (GridSearchCV(QKNNClassifier(), {"budget": [10]}, cv=2), "best_estimator_"),
        (BaggingClassifier(QKNNClassifier(encoder=Custom()), 1), "Custom is not a registered plugin"),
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


def test_estimators_inside_a_meta_estimator_keep_no_credential_or_budget(path):
    with registered(PLUGINS):
        inner = QKNNClassifier(backend=Private(api_token="hunter2"), budget=987654321)
        save(model := BaggingClassifier(inner, 2, random_state=0).fit(X, Y), path)
        assert b"hunter2" not in path.read_bytes()
        assert b"987654321" not in path.read_bytes()
        with pytest.raises(PluginError, match="--backend"):
            load(path).predict(QUERIES)
        loaded = load(path, backend="native")
        np.testing.assert_equal(outputs(loaded), outputs(model))
    assert [part.budget for part in parts_of(loaded) if isinstance(part, QKNNClassifier)] == [None] * 3


class Shifted(MahalanobisDistance):
    name = "shifted"

    def fit(self, *arguments, **keywords):
        self._shift = SimpleNamespace(by=3)
        return super().fit(*arguments, **keywords)

    def get_fitted_state(self):
        return super().get_fitted_state() | ({"shift": self._shift.by} if hasattr(self, "_shift") else {})

    def set_fitted_state(self, state):
        super().set_fitted_state(state)
        self._shift = SimpleNamespace(by=state["shift"])


def test_a_plugin_declares_its_own_fitted_state(path):
    with registered(SimpleNamespace(qknn_distances=hookimpl(lambda: [Shifted]), __name__="shifted")):
        save(model := QKNNRegressor(encoder="amplitude", distance=Shifted()).fit(X, Y), path)
        loaded = load(path)
        np.testing.assert_equal(outputs(loaded), outputs(model))
    assert loaded.distance_._shift.by == 3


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
        (lambda manifest: manifest.update(version=99, model=None), "newer format 99.*Upgrade"),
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
