"""Each time: a clear message, finished work kept, nothing stale shown as current, and a retry that works."""

import subprocess
import sys
import time

import psutil
import pytest

from histotopo.jobs.requests import training_job
from histotopo.models.run_store import list_runs, open_run
from histotopo.models.settings import Training
from histotopo.storage.cache import cache_folder
from histotopo.workspace.registry import Selection, Source
from tests.browser import Tab, serve, wait_until
from tests.samples import run, run_json, save, texture
from tests.test_jobs import ended, workers


def cli(*arguments, before=""):
    code = f"{before}\nfrom histotopo.cli import main; main()"
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def test_a_kill_during_training(cohort, home):
    job = training_job(Selection(Source(str(cohort))), Training())
    job.start()
    wait_until(lambda: list(home.glob("runs/.*/fold-1.ubj")))
    workers(job)[0].kill()
    assert (ended(job).state, list_runs()) == ("interrupted", ([], {}))
    job.start()
    assert [ended(job).result["run"]] == [path.name for path in (home / "runs").iterdir()]


def test_a_kill_as_a_run_is_written(cohort):
    kept = run_json("train", cohort)["run"]
    die = "import os, histotopo.models.run_store as runs; runs.write_json = lambda *_: os._exit(9)"
    assert cli("train", cohort, "--split", "image", before=die).returncode == 9
    assert ([each.id for each in list_runs()[0]], list_runs()[1]) == ([kept], {})


@pytest.mark.parametrize("cached", [False, True])
def test_a_full_disk(cohort, tmp_path, cached):
    if cached:
        run("extract", cohort)
    out = tmp_path / "features.csv"
    out.write_text("earlier")
    # Past this limit a write fails, as on a full disk.
    full = (
        "import resource as r, sys; sys.dont_write_bytecode = True; r.setrlimit(r.RLIMIT_FSIZE, [40_000] * 2)"
    )
    failed = cli("extract", cohort, "--out", out, before=full)
    assert (failed.returncode, "Error: " in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)
    assert out.read_text() == "earlier"
    assert run_json("extract", cohort, "--out", out)["images"] == 40


def test_a_worker_out_of_memory(cohort, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import histotopo.models.boosting as b; b.fit = lambda *_: bytearray(2**60)"
    )
    job = training_job(Selection(Source(str(cohort))), Training(split="image"))
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        job.start()
    assert ended(job).message.startswith("Out of memory")
    job.start()
    assert ended(job).state == "done"


def test_a_damaged_cache_database(cohort):
    run("extract", cohort)
    for path in cache_folder().iterdir():
        path.write_bytes(b"damaged" * 1000)
    with pytest.raises(SystemExit, match="cache --clear"):
        run("extract", cohort)
    run("cache", "--clear")
    assert run_json("extract", cohort)["images"] == 40


@pytest.mark.parametrize("file", ["run.json", "all.ubj"])
def test_a_damaged_run(cohort, tmp_path, file):
    damaged = open_run(run_json("train", cohort)["run"])
    (damaged.folder / file).write_bytes((damaged.folder / file).read_bytes()[:-9])
    with pytest.raises(SystemExit, match="is damaged"):
        run("predict", damaged.id, save(tmp_path / "new.png"))
    assert run_json("runs", "--delete", damaged.id) == {"runs": [], "damaged": {}}


@pytest.mark.long
def test_a_dataset_that_changes_and_moves_while_the_cli_works_beside_the_dashboard(chromium, home, cohort):
    with serve(home, cohort) as server, Tab(chromium, f"{server.url}/datasets") as tab:

        def comes(page, text):
            time.sleep(1)  # the folder is listed again after this
            wait_until(lambda: tab.open(f"{server.url}/{page}") or text in tab.text)

        tab.click("Extract")
        run("train", cohort, "--model", "auto", "--preset", "topoc")
        comes("results", "Balanced accuracy")
        save(next(cohort.rglob("*.png")), texture(999))
        comes("search", "Extract the topology first")
        tab.click("Extract")
        tab.sees("Nearest")
        comes("results", "have changed since")
        moved = cohort.rename(cohort.with_name("moved"))
        comes("datasets", "does not exist")
        tab.click("Rename or change")
        tab.type("Folder", moved)
        tab.press("Save")
        comes("results", "Balanced accuracy")


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_stopping_the_server_leaves_no_process(chromium, home, cohort, stop):
    run("extract", cohort)
    with serve(home, cohort) as server, Tab(chromium, f"{server.url}/map", wait=False):
        children = wait_until(lambda: psutil.Process(server.process.pid).children(recursive=True))
        getattr(server.process, stop)()

        def gone(child):
            try:
                return child.status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        wait_until(lambda: all(map(gone, children)), 15)
