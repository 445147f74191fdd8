"""The four questions of a study: do the classes differ, beyond texture, where, and elsewhere too?"""

import json
import shutil
import zipfile
from itertools import product

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import histotopo as ht
from benchmarks.differences import rejections
from histotopo.evaluation.curve_test import _t_values
from histotopo.evaluation.splits import make_split
from histotopo.topology.diagrams import finite_bars
from histotopo.topology.territories import territories
from tests.samples import run, run_json, save, texture, write_cohort


def other_cohort(root, names=("coarse", "fine"), patients=4):
    for index, (label, grain) in enumerate(zip(names, (2.0, 0.7), strict=True)):
        for number in range(2 * patients):
            pixels = texture(500 + 50 * index + number, grain)
            save(root / label / f"patient-{'cf'[index]}{number // 2}" / f"{number}.png", pixels)
    return root


def table_for(cohort, **columns):
    """Each column is a function of the patient's number."""
    table = ht.open_dataset(cohort).table[["name", "label", "patient"]].rename(columns={"name": "file"})
    numbers = pd.factorize(table["patient"])[0]
    table.assign(**{name: list(map(each, numbers)) for name, each in columns.items()}).to_csv(
        path := cohort.parent / "table.csv", index=False
    )
    return path


def test_the_t_values_are_those_of_a_regression_with_clustered_errors():
    rng = np.random.default_rng(0)
    y, x, clusters, signs = (
        rng.normal(size=12),
        rng.normal(size=12),
        np.arange(12) // 2,
        rng.choice([-1, 1], 6),
    )
    y, x = y - y.mean(), x - x.mean()
    slope, intercept = np.polyfit(x, flipped := y * signs[clusters], 1)
    error = np.linalg.norm(np.bincount(clusters, x * (flipped - slope * x - intercept))) / (x @ x)
    assert _t_values(y[:, None], x, clusters, signs[None])[0, 0] == pytest.approx(slope / error, 1e-4)


@pytest.mark.parametrize("mixed", [False, True])
def test_shuffled_labels_raise_few_alarms_and_a_planted_difference_many(mixed):
    rng, owners = np.random.default_rng(0), np.arange(240) // 6
    vectors = np.exp(0.05 * (rng.normal(size=(40, 340))[owners] + rng.normal(size=(240, 340))).cumsum(axis=1))
    assert rejections(vectors[:, 280:], owners, 10, mixed, shuffles=200) <= 0.08
    assert rejections(vectors, owners, 20, mixed, gap=3, shuffles=10) >= 0.9


def test_classes_and_numbers_are_tested_by_patient(cohort):
    table = table_for(
        cohort, age=lambda number: 40 + 20 * (number > 4) + number, luck=lambda number: "ab"[number % 2]
    )
    found = run_json("differences", cohort, "--preset", "topoc")
    low, high = found["intervals"]["effect"]
    assert found["p"] < 0.05 and 0 < low < found["effect"] < high and found["patients"] == 10
    assert {"of": "fine", "direction": "higher"}.items() <= found["ranges"][0].items()
    data = ht.open_dataset(cohort, labels=table)
    assert "change with age" in ht.differences(data, by="age").sentence
    assert ht.differences(data, by="luck").p > 0.05 and not ht.differences(data, by="luck").ranges


def test_without_ids_there_is_no_conclusion(cohort):
    found = ht.differences(ht.open_dataset(cohort, levels="class/ignore"))
    assert (found.p, found.ranges) == (None, []) and "patients are unknown" in found.sentence


def test_a_run_says_how_it_came_out_against_texture(tmp_path):
    data = ht.open_dataset(write_cohort(tmp_path / "alike", grains=(("a", 1.0), ("b", 1.0))))
    scores = ht.train(data, "auto", "robust").scores
    texture, lead = scores.controls["Texture"], scores.differences["Texture"]
    assert lead["balanced_accuracy"] == pytest.approx(scores.balanced_accuracy - texture["balanced_accuracy"])
    for each, null in ((texture, 0.5), (lead, 0), *((gain, 0) for gain in scores.topology_adds.values())):
        assert each.intervals["balanced_accuracy"][0] < null < each.intervals["balanced_accuracy"][1]
    assert "not clearly better" in scores.verdict and "adds nothing certain" in scores.verdict


@pytest.mark.parametrize("dimension", [0, 1])
def test_territories_have_gudhis_bars(dimension):
    channel = texture(1, 0.8, (20, 31))[..., 0] // 8
    births, deaths, owners = territories(channel, dimension)
    bars = np.c_[births, deaths][(births < deaths) & (deaths < 256)]
    assert sorted(bars.tolist()) == sorted(finite_bars(channel, dimension).tolist())
    assert (births < deaths)[np.setdiff1d(owners, 0)].all()


@pytest.mark.parametrize(("model", "recipe"), [("auto", "robust"), ("topoc-1", "topoc"), ("auto", "thir")])
def test_evidence_lies_where_the_class_is(cohort, model, recipe):
    trained = ht.train(ht.open_dataset(cohort), model, recipe)
    mosaic = np.hstack([texture(900, 0.7, (48, 24)), texture(901, 2.0, (48, 24))])
    found = trained.explain(mosaic, "fine")
    left, right = np.split(np.asarray(found), 2, axis=1)
    assert found.map.shape == (48, 48) and found.unplaced == pytest.approx(0, abs=1e-6)
    assert found.map.sum() == pytest.approx(found.table["contribution"].sum(), abs=1e-3)
    assert left.sum() > right.sum() or not found.leanings.any()
    assert found.plot().layout.images


def test_a_frozen_run_is_scored_on_what_it_has_not_seen(cohort, tmp_path):
    trained = run_json("train", cohort, "--model", "auto", "--preset", "robust", "--name", "first")
    root = other_cohort(tmp_path / "other", ("big", "FINE"))
    with Image.open(cohort / "fine/patient-f0/0.png") as image:
        image.transpose(Image.Transpose.ROTATE_90).save(root / "FINE/patient-f0/turned.png")
    shutil.copy(cohort / "fine/patient-f0/1.png", root / "FINE/patient-f0/same.png")
    save(root / "third/patient-t0/0.png", texture(77))
    save(root / "big/patient-c0/glass.png", np.full((48, 48, 3), 240, np.uint8))
    with pytest.raises(SystemExit, match="--map"):
        run("score", "first", root)
    with pytest.raises(SystemExit, match="cannot be both"):
        run("score", "first", root, "--map", "big=coarse", "--map", "big=fine")
    found = run_json("score", "first", root, "--map", "big=coarse")
    assert "Its classes were taken so: big as coarse." in found["notes"]
    assert found.keys() >= trained.keys() and found["controls"].keys() == trained["controls"].keys()
    assert list(found["left_out"].values()) == [1, 2, 2]  # the last are the other images of that patient
    assert (found["shared"], found["unmatched"], found["unfamiliar"]) == (4, ["third"], pytest.approx(1 / 15))
    assert found["balanced_accuracy"] > 0.9 and sum(each["images"] for each in found["calibration"]) == 15
    with pytest.raises(SystemExit, match="run's own cohort"):
        run("score", "first", root, "--map", "big=coarse", "--same-ids")

    run("predict", "first", root, "--unit", "patient", "--out", out := tmp_path / "out.csv")
    votes = pd.read_csv(out, index_col="patient")
    assert votes.loc["patient-c0", ["label", "images", "unfamiliar"]].tolist() == ["coarse", 3, 1]
    report = ht.write_report(ht.open_dataset(cohort), tmp_path / "r.html", umap=False, images=True).read_text(
        "utf-8"
    )
    assert all(
        text in report
        for text in ("The classes differ", "best control", "speaks for", "On another cohort", "Software")
    )


def test_labels_that_mean_nothing_score_at_chance_on_another_cohort(cohort, tmp_path):
    trained, data = (
        ht.train(ht.open_dataset(cohort), "auto", "topoc"),
        ht.open_dataset(other_cohort(tmp_path / "o")),
    )
    even = data.table["patient"].str[-1].isin(["0", "2"])
    scores = trained.score(data.relabel(even, "fine").relabel(~even, "coarse"))
    assert scores.balanced_accuracy == 0.5 and "cannot be told from chance" in scores.sentence


def test_any_column_can_be_held_out(cohort):
    table = table_for(cohort, Site=lambda number: ["A", "b", "B", "C"][number % 4])
    rows = ht.open_dataset(cohort, labels=table).table
    rows.loc[0, "table:Site"] = "C"
    split = make_split(rows, "site")
    assert len(split.folds) == 3 and "more than one Site" in split.notes[0]
    for train, test in split.folds:
        assert not set(rows["patient"][train]) & set(rows["patient"][test])
    found = run_json(
        "train", cohort, "--labels", table, "--split", "site", "--model", "auto", "--preset", "topoc"
    )
    assert found["split_description"] == "each Site held out, 3 folds" and "each Site" in found["methods"]


def test_a_run_travels_as_one_file_without_paths_or_ids(cohort, tmp_path, monkeypatch):
    data = ht.open_dataset(cohort, where="patient!=patient-c0").without(["fine/patient-f0/0.png"])
    trained, image = ht.train(data, "topoc-1", name="for patient-c1"), texture(321)
    expected, scores = trained.predict([image]), trained.scores
    run("runs", "--export", trained.id, file := tmp_path / "model.histotopo")
    with zipfile.ZipFile(file) as archive:
        tables = [
            pd.read_parquet(archive.open(name)).to_csv() for name in archive.namelist() if "parquet" in name
        ]
        text = "".join([archive.read("run.json").decode(), *tables])
    assert "patient-" not in text and str(tmp_path.parent) not in text and "png" not in text

    monkeypatch.setenv("HISTOTOPO_HOME", str(tmp_path / "colleague"))
    (cut := tmp_path / "cut").write_bytes(file.read_bytes()[:-200])
    with zipfile.ZipFile(foreign := tmp_path / "foreign", "w") as archive:
        archive.writestr(
            "run.json", json.dumps({"kind": "histotopo run", "format": 2, "files": {"../x": ""}})
        )
    for bad in (cut, foreign, cohort / "fine/patient-f0/0.png"):
        with pytest.raises(ht.InputError, match="not a run that histotopo exported"):
            ht.import_run(bad)
    assert run_json("runs")["runs"] == []
    imported = ht.import_run(file)
    pd.testing.assert_frame_equal(imported.predict([image]), expected)
    assert imported.scores.balanced_accuracy == scores.balanced_accuracy and "9 patients" in imported.methods
    assert "no controls" in " ".join(imported.score(ht.open_dataset(other_cohort(tmp_path / "o"))).sentences)


def test_an_export_replaces_only_a_run(cohort, tmp_path):
    trained = ht.train(ht.open_dataset(cohort), "auto", "topoc")
    trained.export(trained.export(tmp_path / "model"))
    with pytest.raises(ht.InputError, match="something else is there"):
        trained.export(shutil.make_archive(tmp_path / "images", "zip", cohort))


def test_a_run_without_its_ids_does_not_take_its_own_collection_for_another_cohort(tmp_path):
    for seed, (folder, label, patient) in enumerate(product("xy", "ab", range(3))):
        save(tmp_path / folder / label / f"TCGA-A{label}-000{patient}.png", texture(seed))
    trained, others = (
        ht.train(ht.open_dataset(tmp_path / "x"), "auto", "topoc"),
        ht.open_dataset(tmp_path / "y"),
    )
    named, nameless = (
        ht.import_run(trained.export(tmp_path / "run", patients=each)) for each in (True, False)
    )
    for imported, cause in ((named, "run's own cohort"), (nameless, "without the ids")):
        with pytest.raises(ht.InputError, match=cause):
            imported.score(others)
    assert nameless.predict(others)["reason"].str.contains("may know its patient").all()


def test_one_word_does_not_turn_ages_into_classes(cohort):
    data = ht.open_dataset(
        cohort, labels=table_for(cohort, age=lambda number: 80 + number if number else ">89")
    )
    with pytest.raises(ht.InputError, match="holds >89"):
        ht.differences(data, by="age")
