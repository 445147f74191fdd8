import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from histotopo import InputError
from histotopo.evaluation.block_weights import choose_weights
from histotopo.evaluation.classification import Predictions, difference
from histotopo.evaluation.positive import positive_class
from histotopo.evaluation.retrieval import Ranking
from histotopo.evaluation.splits import make_split


def table_of(labels, patients, **more):
    names = [str(index) for index in range(len(labels))]
    columns = {
        "name": names,
        "digest": names,
        "label": labels,
        "patient": patients,
        "split": None,
        "magnification": None,
    }
    return pd.DataFrame(columns | more, dtype="str")


def predictions_of(classes, seed=0, patients=20):
    rng = np.random.default_rng(seed)
    truth = np.arange(200) % len(classes)
    raw = (rng.random((200, len(classes))) + 0.4 * np.eye(len(classes))[truth]).round(1) + 0.01
    table = table_of(np.take(classes, truth), np.arange(200) // (200 // patients)).assign(fold=0)
    return Predictions(table, raw / raw.sum(axis=1, keepdims=True), classes, positive_class(classes))


@pytest.mark.parametrize("classes", [["benign", "malignant"], ["a", "b", "c"]])
def test_scores_equal_scikit_learns(classes):
    found = predictions_of(classes)
    truth, guess, binary = found.truth, found.likeliest, len(classes) == 2
    average = "binary" if binary else "macro"
    expected = {
        "accuracy": metrics.accuracy_score(truth, guess),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, guess),
        "sensitivity": metrics.recall_score(truth, guess, average=average),
        "precision": metrics.precision_score(truth, guess, average=average),
        "f1": metrics.f1_score(truth, guess, average=average),
        "auc": metrics.roc_auc_score(
            truth, found.probabilities[:, 1] if binary else found.probabilities, multi_class="ovr"
        ),
    }
    assert {name: found.scores()[name] for name in expected} == pytest.approx(expected, abs=2e-3)


def test_intervals_resample_patients_not_images():
    table = table_of(["a", "b"] * 100, np.arange(200) // 50).assign(fold=0)
    right = np.eye(2)[np.arange(200) % 2]
    right[:50] = 1 - right[:50]  # one patient of four is always wrong
    found = Predictions(table, right, ["a", "b"])
    low, high = found.estimates.intervals["accuracy"]
    assert (found.resampling.in_words, 0 < low < 0.3, 0.95 < high < 1) == ("4 patients", True, True)


def test_a_run_does_not_differ_from_itself():
    first, second = predictions_of(["a", "b"]), predictions_of(["a", "b"], 1)
    low, high = difference(first, first)[0].intervals["accuracy"]
    assert -0.05 < low < 0 < high < 0.05
    assert difference(first, second)[0]["accuracy"] == pytest.approx(
        second.scores()["accuracy"] - first.scores()["accuracy"]
    )


def test_retrieval_scores_of_one_list():
    ranking = Ranking(
        table_of(["a"], ["p"]), np.array([0]), np.array([[1, 0, 0]]), np.array([[2, 2]]), ["a", "b"]
    )
    report = {**ranking.per_query(3).iloc[0], "chance": ranking.chance(3)["precision_at_k"][0]}
    expected = {
        "precision_at_k": 2 / 3,
        "majority_accuracy": 1,
        "hit_at_k": 1,
        "map_at_k": (1 / 2 + 2 / 3) / 2,
        "chance": 0.5,
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected)
    assert ranking.chance(2)["hit_at_k"][0] == pytest.approx(5 / 6)


def test_the_patient_split_keeps_patients_and_copies_on_one_side():
    table = table_of(["a"] * 20 + ["b"] * 20, np.arange(40) // 2)
    table.loc[[0, 10, 39], "digest"] = "copy"
    for seed in range(10):
        split = make_split(table, seed=seed)
        assert sorted(split.scored) == list(range(40))
        for train, test in split.folds:
            for column in ("patient", "digest"):
                assert not set(table[column][train]) & set(table[column][test])


def test_rare_classes_and_missing_ids_are_named():
    split = make_split(table_of(list("aaaabbbbccb"), [*"12345678", "9", "9", None]))
    assert split.classes == ["a", "b"]
    assert split.left_out == {"no patient id": 1, "of a class with one patient: c": 2}
    assert "a (4)" in split.notes[0]


def test_defaults_without_ids():
    assert make_split(table_of(list("abababab"), None)).description.endswith("patients unknown")
    given = make_split(table_of(list("ababab"), None, split=["train", "train", "val", "val", "test", "test"]))
    assert (given.name, given.folds[0].train.tolist(), given.scored.tolist()) == ("given", [0, 1], [4, 5])
    with pytest.raises(InputError, match="only one class"):
        make_split(table_of(list("aaaa"), None))


def test_weights_move_on_evidence_from_many_patients_only():
    patients = np.arange(200) // 10
    everyone = choose_weights([1, 1], lambda weights: np.full(200, weights[0]), patients)
    one = choose_weights([1, 1], lambda weights: weights[0] * (patients == 0), patients)
    assert everyone[0] == pytest.approx(1)
    assert 0.5 < one[0] < 0.8


def test_precision_rests_on_the_patients_who_were_called():
    table = pd.DataFrame({"name": list("abcdefghijkl"), "label": ["no", "yes"] * 6})
    found = Predictions(table.assign(patient=table["name"]), np.tile(np.eye(2), (6, 1)), ["no", "yes"], 1)
    lows = [found.estimates.intervals[name][0] for name in ("sensitivity", "precision", "f1")]
    assert lows == pytest.approx([0.025 ** (1 / 6)] * 3, abs=0.05)
