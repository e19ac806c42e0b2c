from dataclasses import dataclass
from importlib.metadata import EntryPoint
from types import SimpleNamespace

import numpy as np
import pytest

from qknn_core import QKNNClassifier, hookimpl
from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.errors import PluginError
from qknn_core.interfaces import Encoder, NoiseModel
from qknn_core.registry import describe, discovery, registered, resolve, resolve_all
from qknn_core.registry.validation import fits


@dataclass
class Tilt(Encoder):
    name = "tilt"

    def circuit(self, n_features):
        return Circuit(n_features, [gate("rx", q, angle=Slot(q)) for q in range(n_features)])


def offering(*plugins):
    return SimpleNamespace(qknn_encoders=hookimpl(lambda: plugins))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("zz: reps=3, entanglement=linear", {"reps": 3, "entanglement": "linear", "span": "auto"}),
        ("phase:span=2pi", {"span": 2 * np.pi}),
        ("phase:span=pi/2", {"span": np.pi / 2}),
        ("angle:bits=none", {"bits": None, "span": "auto"}),
    ],
)
def test_options_are_read_and_written_back(text, options):
    plugin = resolve(Encoder, text)
    assert plugin.get_params() == options
    assert resolve(Encoder, describe(plugin)) == plugin


def test_noise_models_join_with_a_plus():
    models = resolve_all(NoiseModel, "bit_flip:p=1e+0 + readout:p=0.1")
    assert [(model.name, model.p) for model in models] == [("bit_flip", 1), ("readout", 0.1)]


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        (Encoder, "fase", "Unknown encoder 'fase'.*angle.*phase"),
        (Encoder, "zz:rep=2", "'rep=2'.*Did you mean 'reps'.*reps, entanglement, span"),
        (Encoder, "zz:reps=1.5", "reps.*an integer, got 1.5"),
        (Encoder, "zz:reps=0", "reps.*from 1 to 100, got 0"),
        (Encoder, "zz:entanglement=ring", "'full' or 'linear' or 'circular', got 'ring'"),
        (Encoder, "phase:span=nan", "a number or 'auto', got nan"),
        (Encoder, 3, "instance of Encoder.*int"),
        (NoiseModel, "bit_flip", "needs p"),
    ],
)
def test_mistakes_list_what_is_allowed(kind, given, message):
    with pytest.raises(PluginError, match=message):
        resolve(kind, given)


def test_numpy_s_scalars_are_options_and_a_truth_value_is_no_number():
    zz = type(resolve(Encoder, "zz"))
    given = zz(reps=np.int64(3), entanglement=np.str_("linear"), span=np.float32(0.5))
    assert resolve(Encoder, given).reps == 3
    assert fits(np.str_("text"), str) and fits(np.zeros(2), list[float])
    for wrong in (True, np.zeros(2), "2", None):
        with pytest.raises(PluginError, match="must be an integer"):
            resolve(Encoder, zz(reps=wrong))


def test_a_registered_plugin_works_by_name_and_then_leaves():
    with registered(offering(Tilt)):
        assert QKNNClassifier(1, encoder="tilt").fit([[0], [1]], [0, 1]).predict([[0.9]]) == [1]
    with pytest.raises(PluginError, match="Unknown"):
        resolve(Encoder, "tilt")


def test_two_claims_on_one_name_are_both_named():
    with registered(offering(type("Rival", (Tilt,), {"name": "phase"})), "rival_package"):
        with pytest.raises(PluginError, match="qknn_encoders and rival_package"):
            resolve(Encoder, "phase")
        assert resolve(Encoder, "angle").name == "angle"


def test_an_incomplete_plugin_is_refused_when_registered():
    with (
        pytest.raises(PluginError, match="must define circuit"),
        registered(offering(type("Half", (Encoder,), {"name": "half"}))),
    ):
        pass


def test_a_broken_package_is_named_and_the_rest_load(monkeypatch):
    entries = [EntryPoint(module, module, "qknn") for module in ("no_such_package", "qknn_encoders")]
    monkeypatch.setattr(discovery, "entry_points", lambda group: entries)
    found = discovery.Registry()
    found.load_entry_points()
    assert "phase" in found.names(Encoder)
    with pytest.raises(PluginError, match="no_such_package failed to load: ModuleNotFoundError"):
        found.find(Encoder, "theirs")
