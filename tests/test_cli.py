import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest

from histotopo import BettiFeatures
from tests.samples import run, run_json, save


def test_info(cohort):
    (cohort / "fine" / "patient-f0" / "broken.png").write_text("no")
    info = run_json("info", cohort)
    assert (info["images"], info["classes"], info["patients"]) == (40, {"coarse": 20, "fine": 20}, 10)
    assert [each["path"].endswith("broken.png") for each in info["skipped"]] == [True]
    assert "broken.png" in run("info", cohort)


@pytest.mark.parametrize(("name", "read"), [("f.parquet", pd.read_parquet), ("f.csv", pd.read_csv)])
def test_extract_writes_what_the_transformer_gives(cohort, tmp_path, name, read):
    run("extract", cohort, "--preset", "thir", "--out", tmp_path / name)
    table = read(tmp_path / name)
    assert table.columns[:4].tolist() == ["path", "label", "patient", "magnification"]
    assert (table.iloc[:, 4:].to_numpy() == BettiFeatures("thir").transform(table["path"])).all()


def test_a_label_never_becomes_a_formula(tmp_path):
    for label in ("=1+1", "b"):
        save(tmp_path / "set" / label / "1.png")
    run("extract", tmp_path / "set", "--out", tmp_path / "f.csv")
    assert pd.read_csv(tmp_path / "f.csv")["label"].tolist() == ["'=1+1", "b"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["info", "{}/missing"], "does not exist"),
        (["info", "{}", "--magnification", "40"], "no magnifications"),
        (["extract", "{}", "--preset", "nope"], "Choose from: topoc"),
        (["extract", "{}", "--out", "f.txt"], "must end in"),
        (["search", "{}", "{}/missing.png"], "Cannot read"),
    ],
)
def test_mistakes_get_one_message(cohort, arguments, message):
    with pytest.raises(SystemExit, match=message):
        run(*(argument.format(cohort) for argument in arguments))


def test_help_imports_nothing_heavy():
    code = "import sys, histotopo.cli; print({'numpy', 'pandas', 'streamlit'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_batch_script_goes_on_past_a_bad_file_and_names_runs_once(cohort):
    train = ("train", cohort, "--model", "auto", "--backbone", "none", "--split", "image", "--name", "first")
    run(*train)
    with pytest.raises(SystemExit, match="already called first"):
        run(*train)
    (broken := cohort / "fine" / "broken.png").write_text("no")
    found = run_json("predict", "first", cohort)
    assert [each["path"] for each in found["skipped"]] == [str(broken)]
    assert [each["label"] in each["path"] for each in found["predictions"]] == [True] * 40
    for image in (broken, "", cohort / "missing.png"):
        with pytest.raises(SystemExit, match="Cannot read"):
            run("predict", "first", image)
    assert run_json("runs", "--delete", "first")["runs"] == []


def test_version():
    assert run("--version") == f"histotopo {version('histotopo')}\n"
