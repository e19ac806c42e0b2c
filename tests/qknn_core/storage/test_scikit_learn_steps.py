import io
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import Birch, KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    IsolationForest,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    PowerTransformer,
    SplineTransformer,
    StandardScaler,
)
from sklearn.svm import SVC, SVR, NuSVR, OneClassSVM
from sklearn.tree import DecisionTreeClassifier

from qknn_core import QKNNClassifier, QuantumKernel, load, save
from qknn_core.errors import InputError
from support.stored_models import QUERIES, X, Y

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)

FOREST = RandomForestClassifier(2, random_state=0)
BOOSTER = HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2)
ORDINARY = [
    *(SVC(kernel=kernel) for kernel in ("linear", "poly", "rbf", "sigmoid")),
    SVC(probability=True),
    SVR(),
    SVR(epsilon=10),
    NuSVR(),
    make_pipeline(QuantumKernel(), OneClassSVM(kernel="precomputed")),
    make_pipeline(OneHotEncoder(handle_unknown="ignore"), SVC()),
    make_pipeline(make_union(QuantumKernel(), PowerTransformer()), FOREST),
    make_pipeline(
        SimpleImputer(add_indicator=True), FunctionTransformer(np.log1p), SelectKBest(k=2), BOOSTER
    ),
    make_pipeline(KBinsDiscretizer(3, encode="ordinal"), DecisionTreeClassifier()),
    make_pipeline(SplineTransformer(), QKNNClassifier()),
    make_pipeline(KMeans(3, n_init=1), KNeighborsClassifier()),
    KNeighborsClassifier(algorithm="ball_tree", leaf_size=2),
    GradientBoostingClassifier(n_estimators=2),
    IsolationForest(n_estimators=2, max_features=2),
    MLPClassifier(3, max_iter=2),
    GaussianProcessClassifier(optimizer=None),
    LogisticRegressionCV(Cs=2, cv=2),
    GridSearchCV(SVC(), {"C": [1, 2]}, cv=2),
    CalibratedClassifierCV(QKNNClassifier(), cv=2),
    OneVsRestClassifier(make_pipeline(StandardScaler(), QKNNClassifier())),
    StackingClassifier([("qknn", QKNNClassifier()), ("tree", DecisionTreeClassifier())], cv=2),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.qknn"


def replace_step(path, content):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, member in (members | {"steps/0.skops": content}).items():
            archive.writestr(name, member)


@pytest.mark.parametrize("model", ORDINARY, ids=lambda model: "".join(repr(model).split())[:50])
def test_ordinary_steps_answer_exactly_as_before(path, model):
    save(model := clone(model).fit(X, Y), path)
    loaded = load(path)
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(model, method):
            np.testing.assert_equal(getattr(loaded, method)(QUERIES), getattr(model, method)(QUERIES))


def test_columns_chosen_by_name_and_type(path):
    frame = pd.DataFrame(X, columns=[*"abcd"]).assign(colour=np.array(["red", "blue", "é"])[Y])
    columns = make_column_transformer(
        (OneHotEncoder(), ["colour"]), (QuantumKernel(), make_column_selector(dtype_include="number"))
    )
    save(model := make_pipeline(columns, SVC()).fit(frame, Y), path)
    np.testing.assert_equal(load(path).decision_function(frame), model.decision_function(frame))


def shortened(attribute):
    return lambda model: setattr(model, attribute, getattr(model, attribute)[..., :-1].copy())


@pytest.mark.parametrize(
    ("model", "spoil"),
    [
        *(
            (SVC(), shortened(name))
            for name in ("_dual_coef_", "_intercept_", "support_", "support_vectors_")
        ),
        (SVC(), shortened("_n_support")),
        (SVC(probability=True), shortened("_probA")),
        (SVR(), shortened("_dual_coef_")),
        (SVC(), lambda model: vars(model).update(kernel="precomputed", shape_fit_=(2, 2))),
        (FOREST, lambda model: model[0].tree_.children_left.put(0, 10**6)),
        (FOREST, lambda model: model[0].tree_.children_right.put(0, 0)),
        (FOREST, lambda model: model[0].tree_.feature.put(0, 4)),
        (FOREST, lambda model: setattr(model[0].tree_, "max_depth", 0)),
        (FOREST, lambda model: setattr(model, "n_features_in_", 1)),
        (GradientBoostingClassifier(n_estimators=1), shortened("estimators_")),
        (BOOSTER, lambda model: model._predictors[0][0].nodes["left"].put(0, 999)),
        (KNeighborsClassifier(), lambda model: model._tree.get_arrays()[1].put(0, 999)),
        (KMeans(2, n_init=1), shortened("cluster_centers_")),
        (SplineTransformer(), lambda model: setattr(model.bsplines_[0], "k", 50)),
    ],
)
def test_arrays_that_do_not_fit_are_refused_by_save_and_by_load(path, model, spoil):
    save(model := clone(model).fit(X, Y), path)
    spoil(model)
    with pytest.raises(InputError, match=r"Cannot save.*do not fit"):
        save(model, path)
    replace_step(path, skops.io.dumps(model))
    with pytest.raises(InputError, match=r"damaged.*do not fit"):
        load(path)


def test_sparse_indices_out_of_range_are_refused(path):
    save(model := SVC().fit(sparse.csr_array(X), Y), path)
    model.support_vectors_.indptr[1] = 10**6
    replace_step(path, skops.io.dumps(model))
    with pytest.raises(InputError, match="damaged"):
        load(path)


class Mine(StandardScaler):
    pass


@pytest.mark.parametrize("step", [Mine(), FunctionTransformer(np.load), FunctionTransformer(print)])
def test_what_is_not_trusted_is_named_by_save_and_by_load(path, step):
    save(StandardScaler().fit(X), path)
    with pytest.raises(InputError, match=r"Cannot save.*(Mine|load|print)'.*no code"):
        save(step.fit(X), path)
    replace_step(path, skops.io.dumps(step))
    with pytest.raises(InputError, match=r"Cannot load.*(Mine|load|print)'.*no code"):
        load(path)


@pytest.mark.parametrize(
    ("model", "message"),
    [(Birch().fit(X), "another step"), (SVC(), "not fitted"), ([1], "not an estimator")],
)
def test_other_refusals(path, model, message):
    with pytest.raises(InputError, match=message):
        save(model, path)


def test_a_step_that_is_cut_off_or_no_estimator_or_unzips_hugely(path):
    save(model := StandardScaler().fit(X), path)
    packed = io.BytesIO()
    skops.io.dump(np.zeros(10**6), packed, compression=zipfile.ZIP_DEFLATED)
    for content in (b"", skops.io.dumps(model)[:-40], skops.io.dumps([1]), packed.getvalue()):
        replace_step(path, content)
        with pytest.raises(InputError, match=r"damaged|unzips"):
            load(path)


def test_skops_is_imported_only_for_scikit_learns_steps(path):
    save(make_pipeline(QKNNClassifier()).fit(X, Y), path)
    program = "import sys, qknn_core; qknn_core.load(sys.argv[1]); assert 'skops' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, path], check=True)
