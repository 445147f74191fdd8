"""Leaving out, relabelling, filtering, and tables of patients."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

import histotopo as ht
from histotopo.datasets.decisions import Decision, decisions_table, read_decisions
from histotopo.datasets.opening import open_selection
from histotopo.features.export import csv_bytes
from histotopo.workspace.registry import Source, add_entry, change_entry
from tests.samples import run, run_json, save, texture, write_cohort

FIRST = "coarse/patient-c0/0.png"


def test_without_takes_names_paths_rows_and_masks(cohort):
    data = ht.open_dataset(cohort)
    for given in (FIRST, [cohort / FIRST], data.table[:1], data.table["name"] == FIRST, np.arange(40) == 0):
        assert data.without(given).table["name"].tolist() == data.table["name"].tolist()[1:]
    for given, cause in (
        (["gone.png"], "not the name"),
        ([True], "each of the 40"),
        ([True] * 40, "Every image"),
    ):
        with pytest.raises(ht.InputError, match=cause):
            data.without(given)


def test_a_dataset_opens_again_as_it_was_chosen(cohort):
    data = ht.open_dataset(cohort, where=["patient=patient-c0", "patient=patient-c1", "patient=patient-f0"])
    data = data.without(FIRST).relabel("fine/patient-f0/1.png", "coarse").select(where="label=coarse")
    data = data.select(where=["patient=patient-c0", "patient=patient-f0", "patient=patient-c4"])
    assert len(data) == 4 and open_selection(data.selection).table.equals(data.table)


def test_a_listed_name_brings_its_decisions_and_a_run_keeps_its_own(cohort):
    entry = add_entry(Source(str(cohort)), "My study")
    decisions = (
        Decision((FIRST,), origin="the map"),
        Decision(("coarse/patient-c1/0.png",), "fine", "the gallery"),
    )
    change_entry(entry.id, lambda stored: replace(stored, decisions=decisions))
    report = run_json("train", "My study", "--model", "auto", "--preset", "topoc")
    assert report["left_out"] == {"by a decision in the map": 1} and not report["cleaned_after_predictions"]
    assert "Relabelled in the gallery: 1 image." in report["notes"]
    change_entry(entry.id, lambda stored: replace(stored, decisions=()))
    assert (len(ht.open_dataset("my study")), len(ht.open_run(report["run"]).dataset())) == (40, 39)


def test_removing_a_runs_mistakes_is_marked_beside_the_honest_score(tmp_path):
    data = ht.open_dataset(write_cohort(tmp_path / "alike", 6, 6, (("a", 1.0), ("b", 1.0))))
    first = ht.train(data, "auto", "topoc")
    table = first.prediction_table()
    mistakes = tuple(table["name"][table["label"] != table["predicted"]])
    cleaned = data.deciding(Decision(mistakes, origin="a run's results", after_predictions=True))
    scores = ht.train(cleaned, "auto", "topoc").scores
    assert scores.uncleaned["balanced_accuracy"] == first.scores.balanced_accuracy
    assert f"{first.scores.balanced_accuracy:.3f}" in scores.cleaning_warning
    assert ht.evaluate(cleaned).uncleaned["precision_at_k"] == ht.evaluate(data).precision_at_k


def test_decisions_survive_a_spreadsheet(tmp_path):
    decisions = (
        Decision(("=a.png", "b.png"), origin="the map", after_predictions=True),
        Decision(("c.png",), "+"),
    )
    (tmp_path / "d.csv").write_bytes(csv_bytes(decisions_table(decisions)).replace(b",", b";"))
    assert read_decisions(tmp_path / "d.csv", ["=a.png", "b.png", "c.png"]) == decisions
    with pytest.raises(ht.InputError, match=r"Row 4 .* c\.png"):
        read_decisions(tmp_path / "d.csv", ["=a.png", "b.png"])


def test_scripts_leave_out_what_the_audit_finds(cohort):
    save(cohort / "fine/patient-f0/copy.png", texture(21, 0.7)[::-1])
    save(cohort / "fine/patient-f0/glass.png", np.full((48, 48, 3), 240, np.uint8))
    found = run_json("info", cohort, "--without", "copies,blank,blurred")
    assert (found["images"], sorted(found["left_out"].values())) == (40, [1, 1])
    assert "not checked: there is no given split" in run("info", cohort)


def test_the_audit_finds_blurred_tissue(real, tmp_path):
    table = ht.open_dataset(real / "data/kather2016").table
    for index, path in enumerate(table["path"][table["label"] < "07"].sample(frac=1, random_state=0)):
        image = Image.open(path)
        name = "blurred" if index < 10 else "sharp"
        save(
            tmp_path / name / f"{index}.png",
            np.asarray(image.filter(ImageFilter.GaussianBlur(3 * (index < 10)))),
        )
    found = pd.Series(ht.audit(ht.open_dataset(tmp_path)).blurred).str.startswith("blurred")
    assert found.sum() >= 9 and (~found).sum() <= 4


@pytest.fixture
def clinical(tmp_path):
    rows = [f"Patient C{i};{58 + i},5;A;00{i}" for i in range(5)] + ["patient-f0;NA;B;007", "nobody;70;B;008"]
    (tmp_path / "clinical.csv").write_text("\n".join(["Patient ID;age;site;bed", *rows]))
    return tmp_path / "clinical.csv"


@pytest.mark.parametrize(
    ("where", "images"),
    [
        ("age>60", 12),
        ("age <= 59,5", 8),
        ("age=58.5", 4),
        ("site!=A", 4),
        ("label=fine", 20),
        (["site=A", "age<59"], 4),
    ],
)
def test_a_table_of_patients_filters_their_images(cohort, clinical, where, images):
    assert len(ht.open_dataset(cohort, clinical=clinical, where=where)) == images


def test_what_cannot_be_compared_or_joined_is_named(cohort, clinical):
    assert "without a row in the clinical table: 4" in ht.open_dataset(cohort, clinical=clinical).notes[0]
    for rows, where, cause in (
        ("patient-c0;old", "age>1", "holds old"),
        ("patient-c0;1,234", "age>1", "decimals or thousands"),
        ("patient-c0;1\npatient-c0;2", (), "several rows .* differ in age"),
        ("nobody;1", (), "names none of the patients"),
    ):
        clinical.write_text(f"patient;age\n{rows}\n")
        with pytest.raises(ht.InputError, match=cause):
            ht.open_dataset(cohort, clinical=clinical, where=where)


def test_metadata_is_added_only_if_asked(cohort, clinical, tmp_path):
    for options, added in (((), []), (("--metadata",), ["width", "height", "age", "site", "bed"])):
        run("extract", cohort, "--clinical", clinical, "--out", tmp_path / "f.parquet", *options)
        table = pd.read_parquet(tmp_path / "f.parquet")
        assert table.columns[4:-400].tolist() == added
    assert table.loc[0, ["age", "bed"]].tolist() == [58.5, "000"]


def test_a_mask_or_a_table_names_the_same_images_in_any_order(cohort):
    data = ht.open_dataset(cohort)
    turned = data.table[::-1]
    for fine in (turned["label"] == "fine", ht.extract(data, "topoc").query("label == 'fine'")):
        assert data.without(fine).classes == ["coarse"]
    with pytest.raises(ht.InputError, match="another index"):
        data.without(turned.set_index("name")["label"] == "fine")


def test_a_new_label_takes_the_spelling_of_its_class(cohort):
    data = ht.open_dataset(cohort).relabel("coarse/patient-c0/0.png", "Fine")
    assert data.counts("label") == {"coarse": 19, "fine": 21}


def test_filters_in_any_spelling_are_kept_and_a_typo_is_pointed_out(cohort):
    data = ht.open_dataset(cohort, where=["patient=Patient F0", "patient=patient-f1"])
    narrow = data.select(where=["patient=patient-F00", "patient=patient-c0"])
    assert len(data) == 8 and len(narrow) == len(open_selection(narrow.selection)) == 4 and not data.notes
    assert data.select(where="label!=corse").notes == ["The filter on label names a value that no image has."]
