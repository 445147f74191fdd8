import shutil
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from histotopo import InputError, Recipe, open_dataset
from histotopo.features.store import load_features
from histotopo.models.trial import Trial
from histotopo.studies.compare import candidates, compare
from tests.samples import run, run_json, save, texture, write_cohort


def test_a_clean_dataset_has_no_findings(cohort):
    assert not any(run_json("info", cohort)["audit"].values())


def test_the_audit_finds_what_was_planted(tmp_path):
    root = tmp_path / "set"
    for index in range(24):
        label = "ab"[index % 2]
        side = "train" if index < 16 else "test"
        save(
            root / side / label / f"patient-{index // 3}" / f"{index}.png",
            texture(index, 3, (96, 96 + 32 * (label == "b"))),
        )
    first = texture(0, 3, (96, 96))
    save(root / "test/b/patient-7/same.bmp", first)
    save(root / "train/a/patient-0/turned.jpg", np.rot90(texture(2, 3, (96, 96)))[::-1], quality=80)
    Image.fromarray(texture(4, 3, (96, 96))).resize((64, 64)).save(root / "train/a/patient-0/smaller.png")
    save(root / "train/a/patient-0/blank.png", np.full((96, 96, 3), 240, np.uint8))
    found = run_json("info", root)["audit"]

    def names(finding):
        return sorted(sorted(path.rpartition("/")[2] for path in group) for group in found[finding])

    assert (
        names("identical")
        == names("conflicting_labels")
        == names("duplicates_on_both_sides")
        == [["0.png", "same.bmp"]]
    )
    assert names("near_duplicates") == [["2.png", "turned.jpg"], ["4.png", "smaller.png"]]
    assert [path.rpartition("/")[2] for path in found["blank"]] == ["blank.png"]
    assert found["patients_on_both_sides"] == [{"patient": "patient-5", "splits": ["given"]}]
    assert found["size_gives_label_away"][0]["balanced_accuracy"] > 0.9


def test_the_official_folds_have_patient_13412_on_both_sides(real, tmp_path):
    folds = real / "data" / "breakhis_folds"
    names = [line.partition("|")[0] for line in (folds / "dsfold1.txt").read_text().split()]
    for seed, name in enumerate(name for name in names if name.endswith("-40-001.png")):
        save(tmp_path / "set" / name, texture(seed, 1 + ("_B_" in name)))
    found = run_json("info", tmp_path / "set", "--folds", folds)["audit"]["patients_on_both_sides"]
    assert {"patient": "13412", "splits": [f"official fold {number}" for number in (1, 3, 5)]} in found
    shutil.copytree(folds, tmp_path / "set" / "folds")
    assert run_json("evaluate", tmp_path / "set", "--split", "given")["queries"] > 100


def test_reproduce_marks_a_subset_and_resumes(tmp_path, monkeypatch):
    for index in range(24):
        kind = "B_A" if index % 2 else "M_DC"
        save(
            tmp_path / "set" / f"SOB_{kind}-14-{index % 8}-40-{index:03d}.png", texture(index, 1 + index % 2)
        )
    tables = run_json("reproduce", tmp_path / "set", "--no-cnn")
    row = next(row for row in tables["rows"] if (row["table"], row["score"]) == ("TopOC 5", "accuracy"))
    assert (row["paper"], row["comparable"]) == (0.9082, False)
    assert min(row["paper_split"], row["unseen_patients"]) > 0.75
    monkeypatch.setattr(Trial, "fits", lambda *_: pytest.fail("a finished cell was trained again"))
    printed = run("reproduce", tmp_path / "set", "--no-cnn")
    assert "0.908*" in printed and "* Not comparable" in printed


def test_the_nested_score_is_not_flattered_by_picking(tmp_path):
    methods = candidates(
        [Recipe((channel,), (count,)) for channel in ("red", "green", "blue") for count in (0, 1)], (3, 7)
    )
    root = write_cohort(tmp_path / "alike", 10, 3, (("a", 1.0), ("b", 1.0)))
    rows = compare(load_features(open_dataset(root), Recipe()), methods)["rows"]
    (nested,) = [row for row in rows if row.get("nested")]
    assert len(rows) == 12 + 1 + 3
    assert nested["score"] < rows[0]["score"]


def test_compare_picks_what_works(cohort):
    rows = run_json("compare", cohort, "--preset", "topoc", "--resolution", 2, "--resolution", 50)["rows"]
    assert (rows[0]["name"], rows[2]["picks"], rows[2]["score"]) == ("topoc", ["topoc"] * 5, 1)


def test_reproduce_goes_on_without_a_backbones_weights(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "histotopo.torch_process.call", Mock(side_effect=InputError("The weights could not be fetched."))
    )
    monkeypatch.setattr("histotopo.models.boosting.TREES", 5)
    tables = run_json("reproduce", cohort)
    assert {row["table"] for row in tables["rows"] if row["paper_split"] is None} == {"TopOC 3", "TopOC 4"}
    assert "The weights could not be fetched." in tables["notes"]
