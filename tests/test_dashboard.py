"""The main path through the dashboard, in Chromium."""

import contextlib
import http.client
from dataclasses import replace

import psutil
import pytest
from playwright.sync_api import expect

from histotopo import open_dataset
from histotopo.features.extraction import extract
from histotopo.features.presets import THIR, TOPOC, all_methods, get_method
from histotopo.jobs.requests import training_job
from histotopo.models.settings import Training
from histotopo.workspace.registry import Selection, Source
from tests.browser import Tab, serve
from tests.samples import save, texture
from tests.test_jobs import workers


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("home")) as running:
        yield running


def add_dataset(tab, folder):
    tab.go("Datasets")
    tab.click("Add a dataset")
    tab.type("Folder", folder)


def test_the_demo_shows_a_chart_unasked_and_contacts_no_one(chromium, server):
    with Tab(chromium, server.url) as tab:
        tab.sees("Synthetic")
        assert {points for _, points in tab.traces()} == {50, 100}
        tab.nudge("Resolution")
        assert {points for _, points in tab.traces()} == {49, 98}
        tab.choose("Magnification", "all")
        tab.go("Search")
        tab.go("Betti curves")
        tab.open(tab.page.url)
        assert "magnification=all" in tab.page.url
        assert {points for _, points in tab.traces()} == {49, 98}
        assert [url for url in tab.requests if not url.startswith((server.url, "data:", "blob:"))] == []


def test_add_extract_search_rename_remove(chromium, server, cohort, tmp_path):
    with Tab(chromium, server.url) as tab:
        add_dataset(tab, cohort)
        tab.sees("40 images, 2 classes, 10 patients")
        tab.press("Add")
        tab.click("Extract")
        tab.open(tab.page.url)
        tab.sees("The topology is extracted")
        tab.go("Search")
        query, *results = tab.tiles
        assert len(results) == 5
        assert all(name.startswith("coarse/") and "patient-c0" not in name for name in results)
        tab.page.locator("[class*=st-key-links-result]").first.get_by_text("Search").click()
        tab.settle()
        assert tab.tiles[0] == results[0]
        tab.page.go_back()
        tab.settle()
        assert tab.tiles[0] == query
        tab.click("Upload")
        tab.upload(save(tmp_path / "mine.png", texture(900, 0.7)))
        tab.sees("vote: fine")
        tab.page.keyboard.press("Escape")
        tab.go("Datasets")
        tab.click("Rename or change")
        tab.type("Name", "**Ours** <b>")
        tab.press("Save")
        assert tab.page.locator("h1").inner_text().replace("\u2060", "") == "**Ours** <b>"
        tab.click("Remove")
        tab.press("Remove")
        tab.sees("Synthetic demo")
    assert len(list(cohort.rglob("*.png"))) == 40


def test_ambiguous_folders_are_asked_about(chromium, server, tmp_path):
    for name in ("ann/red/1.png", "bob/blue/1.png", "cy/red/1.png"):
        save(tmp_path / "set" / name)
    with Tab(chromium, server.url) as tab:
        add_dataset(tab, tmp_path / "set")
        tab.sees("more than one way")
        tab.choose("Folder level 1", "patient")
        tab.choose("Folder level 2", "class")
        tab.sees("3 images, 2 classes, 3 patients")


@pytest.mark.parametrize("path", ["/", "/media/x.png", "/_stcore/stream", "/_stcore/health"])
@pytest.mark.parametrize("header", [{"Host": "other.example"}, {"Origin": "http://other.example"}])
def test_foreign_hosts_and_origins_are_refused(server, path, header):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", path, headers=header)
    assert connection.getresponse().status == 403


def test_it_listens_on_loopback_only(server):
    connections = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in connections if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_folder_is_found_by_browsing(chromium, server, cohort):
    with Tab(chromium, server.url) as tab:
        add_dataset(tab, cohort / "fine")
        tab.press("Browse")
        tab.choose("Open a folder", "patient-f0")
        tab.sees("0 folders, 4 images")
        tab.click("Up")
        tab.click("Up")
        tab.click("Use this folder")
        tab.sees("40 images, 2 classes")


def test_a_recipe_is_saved_for_the_cli_and_deleted(chromium, server, monkeypatch):
    monkeypatch.setenv("HISTOTOPO_HOME", str(server.home))
    with Tab(chromium, f"{server.url}/search") as tab:
        tab.sees("Nearest")
        tab.nudge("Resolution")
        tab.press("More")
        assert "Back to thir" in tab.text
        tab.type("Save it as", "My own")
        tab.click("Save the recipe")
        assert tab.parameters["recipe"] == "my-own" and "thir.resolution" not in tab.parameters
        assert get_method("my-own") == replace(THIR, resolution=199)
        tab.click("Delete the recipe")
        assert "my-own" not in all_methods()


def test_a_dialog_stays_open_when_a_job_ends_behind_it(chromium, server, cohort, monkeypatch):
    monkeypatch.setenv("HISTOTOPO_HOME", str(server.home))
    job = training_job(Selection(Source(str(cohort))), Training())
    job.start()
    (worker,) = workers(job)
    worker.suspend()
    try:
        with Tab(chromium, server.url) as tab:
            add_dataset(tab, cohort)
            tab.sees("Training: cohort")
            worker.kill()
            expect(tab.page.get_by_role("progressbar", include_hidden=True)).to_have_count(0)
            tab.sees("40 images, 2 classes")
            tab.page.keyboard.press("Escape")
            tab.sees("Training was interrupted")
            assert "It has to start over" in tab.text
            tab.go("Train")
            tab.click("Dismiss")
            assert "Training: cohort" not in tab.text
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            worker.kill()


@pytest.mark.long
def test_a_large_map_is_drawn_with_webgl_and_lassoed(chromium, home, tmp_path):
    (folder := tmp_path / "tiles").mkdir()
    for number in range(1600):
        if number < 100:
            save(folder / f"{number}.bmp", texture(number, shape=(12, 12)))
        else:  # a link is quick to make, and its picture is measured only once
            (folder / f"{number}.bmp").hardlink_to(folder / f"{number % 100}.bmp")
    extract(open_dataset(folder), [TOPOC])
    (tmp_path / "sitecustomize.py").write_text("import histotopo.search.layout as it; it.MOST_POINTS = 1550")
    with (
        serve(home, folder, env={"PYTHONPATH": str(tmp_path)}) as server,
        Tab(chromium, f"{server.url}/map?layout=PCA") as tab,
    ):
        assert sum(count for _, count in tab.traces()) == 1550
        assert tab.chart().evaluate("c => c._fullData[0].type") == "scattergl"
        tab.drag((-0.02, -0.02), (-0.02, 1.02), (1.02, 1.02), (1.02, -0.02), (-0.02, -0.02))
        tab.sees("1,550 images in the lasso")
