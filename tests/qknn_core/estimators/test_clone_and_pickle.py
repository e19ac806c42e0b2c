import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from qknn_core import QKNNClassifier
from qknn_core.interfaces import Backend
from qknn_core.registry import resolve
from support.sdk_objects import SDK_OBJECTS

X, Y = np.array([[0.0], [1.0], [0.05], [0.95]]), np.array([0, 1, 0, 1])


def model_on(backend):
    return QKNNClassifier(1, distance="inversion", backend=backend, shots=500, random_state=0)


@pytest.mark.parametrize("wrapped", [False, True], ids=["bare", "in a backend"])
@pytest.mark.parametrize("name", SDK_OBJECTS)
def test_a_model_that_holds_an_sdk_object_is_copied_before_and_after_use(name, wrapped):
    given = SDK_OBJECTS[name]()
    model = model_on(resolve(Backend, given) if wrapped else given)
    for _ in ("new", "used"):
        twins = [clone(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
        for each in (*twins, model):
            assert each.fit(X[:2], Y[:2]).score(X[2:], Y[2:]) == 1
    assert pickle.loads(pickle.dumps(model)).score(X[2:], Y[2:]) == 1


@pytest.mark.parametrize("name", ["cirq", "lightning"])
def test_a_parallel_search_takes_a_used_sdk_object(name):
    model = model_on(SDK_OBJECTS[name]())
    model.fit(X, Y).predict(X)
    search = GridSearchCV(model, {"shots": [100, 200]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(X, Y).best_score_ == 1
