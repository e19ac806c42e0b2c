import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from qknn_core import QGBkNNClassifier, QKNNClassifier, QNNClassifier, QuantumKernel, track
from qknn_core.errors import BackendError, InputError
from qknn_core.execution.remote.jobs import REUSED
from qknn_core.execution.remote.journal import Journal, journal_path
from support.cloud import DISTANCES, all_distances, certain_model
from support.cloud import QUERIES as QUERIES_OF_BITS
from support.devices import QueuedDevice, counts, rows, toy

(X, Y), (QUERIES, _) = rows(40), rows(3, seed=1)


@pytest.fixture
def device():
    return toy(QueuedDevice, circuits_per_job=100)


def write_journal(script):
    journal_path().parent.mkdir()
    with closing(sqlite3.connect(journal_path())) as database:
        database.executescript(script)


def stored_example(version):
    write_journal((Path(__file__).parent / f"journal-v{version}.sql").read_text())


def edit_journal(statement):
    with closing(sqlite3.connect(journal_path())) as database, database:
        return database.execute(statement).fetchall()


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_journal_of_each_format_opens_whole_and_still_answers(device, version):
    stored_example(version)
    before = edit_journal("SELECT * FROM jobs")
    assert_array_equal(all_distances(certain_model(device, random_state=0)), DISTANCES)
    assert not device.sent
    assert [row[: len(before[0])] for row in edit_journal("SELECT * FROM jobs")] == before
    assert edit_journal("PRAGMA user_version") == [(2,)]
    with Journal.existing() as journal:
        assert journal.layout("toy") == {1: None, 2: "[[0, 1]]"}[version]


def test_the_first_layout_under_a_key_is_kept():
    for layout in ("first", "second"):
        with Journal(journal_path()) as journal:
            assert journal.keep_layout("key", layout) == journal.layout("key") == "first"


@pytest.mark.parametrize("damage", ["zeroblob(length(result))", "substr(result, 1, 24)", "NULL", "'text'"])
def test_a_damaged_result_is_fetched_again_for_nothing(device, damage, caplog):
    model = certain_model(device, random_state=0)
    all_distances(model)
    edit_journal(f"UPDATE jobs SET result = {damage}")
    assert_array_equal(all_distances(model), DISTANCES)
    assert len(device.sent) == 1 and "is damaged" in caplog.text


def test_a_cut_result_of_format_1_is_not_sealed_as_whole():
    stored_example(1)
    edit_journal("UPDATE jobs SET result = substr(result, 1, 24)")
    ((batch,),) = edit_journal("SELECT batch FROM jobs")
    with Journal.existing() as journal:
        assert journal.paid_for(batch, 2)[0].state == "submitted"


def test_only_missing_shots_are_run_again_however_often_they_go_missing():
    device = toy(QueuedDevice, min_shots=5)
    model = certain_model(device, random_state=0)
    for lost in ({0: 100, 3: 1, 4: 2}, {0: 30}):
        device.lost_shots = lost
        with pytest.raises(BackendError, match=f"lacks {sum(lost.values())} shots: a cable came loose"):
            all_distances(model)
    assert counts(model.plan(QUERIES_OF_BITS)) == (1, 30, 1)
    assert_array_equal(all_distances(model), DISTANCES)
    assert [(len(table), shots) for _, table, shots in device.sent] == [(12, 100), (1, 100), (2, 5), (1, 30)]


def test_a_replay_is_announced_once_as_a_warning(device, caplog):
    model = QKNNClassifier(backend=device, shots=32, random_state=0).fit(X, Y)
    model.predict(QUERIES)
    assert not caplog.records
    model.plan(QUERIES)
    model.predict(QUERIES)
    assert [(each.levelname, "not new samples" in each.message) for each in caplog.records] == [
        ("WARNING", True)
    ]


@pytest.mark.parametrize("model", [QKNNClassifier(), QGBkNNClassifier("fixed"), QNNClassifier(1, max_iter=1)])
def test_without_a_seed_probabilities_share_the_shots_of_each_new_prediction(device, model):
    model.set_params(shots=16).fit(X, Y).set_params(backend=device)
    for _ in range(2):
        with track() as first:
            predicted = model.predict(QUERIES)
        with track() as second:
            assert_array_equal(model.predict_proba(QUERIES).argmax(axis=1), predicted)
        assert first.shots > second.shots == 0


def test_a_newer_or_damaged_journal_is_refused_and_left_alone(device):
    write_journal("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="format 3"):
        all_distances(certain_model(device))
    journal_path().write_text("not a database" * 100)
    with pytest.raises(InputError, match="cannot be used"):
        all_distances(certain_model(device))
    assert journal_path().read_text() == "not a database" * 100
    assert not device.sent


def test_a_seeded_call_is_answered_from_the_journal_for_nothing(device):
    first = QKNNClassifier(backend=device, shots=32, random_state=0).fit(X, Y).kneighbors(QUERIES)
    billed = device.billed
    model = QKNNClassifier(backend=device, shots=32, random_state=0, budget=1).fit(X, Y)
    assert counts(model.plan(QUERIES)) == (0, 0, 0)
    with track() as usage:
        assert_array_equal(model.kneighbors(QUERIES), first)
    assert device.billed == billed and counts(usage) == (0, 0, 0)
    assert REUSED in usage.methods


@pytest.mark.parametrize(
    "change",
    [
        {"random_state": 1},
        {"shots": 33},
        {"encoder": "phase:span=3"},
        {"encoder": "angle"},
        {"noise": "readout:p=0.1"},
        {"backend": toy(QueuedDevice, circuits_per_job=100, name="other")},
    ],
)
def test_other_work_never_gets_those_results(device, change):
    settings = {"backend": device, "shots": 32, "random_state": 0}
    QuantumKernel(**settings).fit(X).transform(QUERIES)
    with track() as usage:
        QuantumKernel(**settings | change).fit(X).transform(QUERIES)
    assert usage.circuits == 2 * 40 * 3 and REUSED not in usage.methods


def test_repeats_without_a_seed_and_duplicate_rows_get_fresh_samples():
    device = toy(QueuedDevice, circuits_per_job=1)
    kernel = QuantumKernel(backend=device, shots=10_000, scaler=None).fit([[0.0]])
    estimates = np.vstack([kernel.transform([[0.5]] * 3) for _ in range(2)])
    assert device.billed == (6, 60_000, 6)
    assert len(np.unique(estimates)) == 6


@pytest.mark.parametrize(
    "model",
    [
        QKNNClassifier(shots=32, noise="bit_flip:p=0.2,frozen=true", random_state=0),
        QKNNClassifier(shots=32, distance="bell_test"),
    ],
)
def test_an_interrupted_race_carries_on_within_the_same_budget(device, model):
    needed = model.set_params(backend=device).fit(X, Y).plan(QUERIES)
    fitted = device.billed
    model.set_params(budget=fitted[1] + needed.shots)
    device.interrupt_at = fitted[2] + needed.jobs - 2
    with pytest.raises(KeyboardInterrupt):
        model.predict(QUERIES)
    model.predict(QUERIES)
    assert device.billed == tuple(np.add(fitted, counts(needed)))


@pytest.mark.parametrize(
    "model", [QNNClassifier(1, shots=16, max_iter=4, batch_size=2), QGBkNNClassifier("fixed", shots=16)]
)
def test_an_interrupted_fit_makes_the_same_random_choices_again(device, model):
    bound = model.set_params(backend=device).plan_fit(X, Y)
    device.interrupt_at = 2
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    with track() as usage:
        model.fit(X, Y)
    assert REUSED in usage.methods
    assert device.billed[1] <= bound.shots


def test_with_the_journal_off_nothing_is_written_or_reused(device):
    device.journal = False
    for _ in range(2):
        assert_array_equal(all_distances(certain_model(device, random_state=0)), DISTANCES)
    assert len(device.sent) == 2 and not journal_path().exists()


def test_a_result_of_the_wrong_shape_is_never_used(device, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(type(device.queue), "fetch", lambda *_: np.zeros((11, 100, 2)))
        with pytest.raises(BackendError, match=r"\(11, 100, 2\), not \(12, 100, 2\)"):
            all_distances(certain_model(device))
    assert_array_equal(all_distances(certain_model(device)), DISTANCES)
