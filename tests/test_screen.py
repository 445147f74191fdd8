"""The dashboard acts on what it shows, keeps its view in the address, and ends nothing in silence."""

import os
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import histotopo as ht
from histotopo.dashboard.widgets import address, chooser
from histotopo.dashboard.widgets.navigation import PAGES
from histotopo.dashboard.widgets.text import for_page
from histotopo.features.extraction import extract
from histotopo.features.presets import USUAL
from histotopo.jobs.job import unseen_jobs
from histotopo.models.run_store import list_runs
from histotopo.workspace.registry import Source, add_entry
from tests.browser import Tab, serve, wait_until
from tests.samples import save, texture, write_cohort

SHOWN = """() => [
    location.pathname,
    [...document.querySelectorAll('input:not([type=file])')].map(each => [each.value, each.checked]),
    [...document.querySelectorAll('[aria-checked=true], [role=tab][aria-selected=true]')].map(each =>
    each.innerText), [...document.querySelectorAll('figure.tile')].map(each => each.title),
    [...document.querySelectorAll('.js-plotly-plot')].map(chart => chart._fullData.map(each =>
    each.x?.length)),
]"""


def quick_run(data, **settings):
    return ht.train(data, "auto", "topoc", **settings)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """`cohort` has two magnifications, and a run at the second. `single` has only that one."""
    data, home = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("home")
    for power, grain in (("40x", 1.0), ("200x", 1.03)):
        write_cohort(data / "cohort" / power, 4, 3, (("a", grain), ("b", grain + 0.01)))
    write_cohort(data / "single" / "200x", 2, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HISTOTOPO_HOME", str(home))
        for name in ("single", "cohort"):
            extract(ht.open_dataset(add_entry(Source(str(data / name))).name), USUAL)
        quick_run(ht.open_dataset("cohort", magnification=200), name="first")
    with serve(home, data / "cohort") as server:
        server.root = data / "cohort"
        yield server


@pytest.fixture
def tab(chromium, site, monkeypatch):
    monkeypatch.setenv("HISTOTOPO_HOME", str(site.home))
    with Tab(chromium, f"{site.url}/train?dataset=cohort&layout=PCA") as opened:
        yield opened


def test_a_click_takes_what_was_typed_without_enter(tab):
    tab.press("TopOC-CNN")
    tab.fill("File of weights", "/no/such/file")
    tab.fill("Epochs", 3, "spinbutton")
    tab.fill("Seed", 7, "spinbutton")
    tab.click("Train")
    settings = wait_until(unseen_jobs)[0].request["settings"]
    assert (settings["epochs"], settings["seed"]) == (3, 7)
    tab.go("Betti curves")
    tab.sees("Training failed. The weights file")
    tab.click("Dismiss")
    tab.go("Compare")
    tab.fill("Threshold ranges", "50-200")
    tab.click("Compare")
    tab.sees("topoc (range 50–200)")
    tab.type("Threshold ranges", "")
    tab.click("range 50", "link")
    tab.sees("what to expect of the winner")
    tab.open(tab.page.url + "&topoc-range-50-200.resolution=2")
    tab.page.locator("[data-testid=stHorizontalBlock]", has_text="topoc (").last.get_by_role("button").click()
    tab.sees("Adopt this recipe")
    tab.press("Adopt")
    assert tab.traces()[0][1] == 400


def test_the_run_on_the_screen_is_the_one_that_is_deleted(tab):
    data = ht.open_dataset("cohort", magnification=40)
    quick_run(data, name="shown")
    tab.go("Betti curves")
    tab.go("Results")
    quick_run(data, name="later")
    tab.click("Rename or delete")
    tab.click("Delete it and its models")
    assert re.search(r"Delete shown, trained on .* balanced accuracy of 0\.\d+", tab.text)
    tab.click("Yes, delete it")
    assert [run.name for run in list_runs()[0]] == ["later", "first"]


def test_a_runs_images_are_its_own_whatever_the_sidebar_and_the_folder_say(tab, site):
    added = save(site.root / "200x/a/patient-a0/added.png", texture(999))
    try:
        tab.open(f"{site.url}/results?dataset=cohort&result=Mistakes&run={ht.open_run('first').id}")
        mistake = tab.tiles[0]
    finally:
        added.unlink()
    link = tab.page.get_by_role("link", name="Inspect", exact=True).first.get_attribute("href")
    assert mistake.startswith("200x/") and "magnification=200X" in link


def test_a_corrupt_upload_gets_no_answer(tab, tmp_path):
    (tmp_path / "bad.png").write_text("no")
    tab.go("Search")
    tab.click("Upload")
    tab.upload(tmp_path / "bad.png")
    assert "Cannot read bad.png" in tab.text and not tab.tiles


def test_the_map_keeps_its_zoom_and_lassos_only_what_it_shows(tab):
    tab.go("Map")
    tab.choose("Hide", "a")
    tab.drag((-0.02, -0.02), (-0.02, 1.02), (1.02, 1.02), (1.02, -0.02), (-0.02, -0.02))
    tab.sees("12 images in the lasso")
    tab.click("Save")
    saved = tab.download("Its data, as CSV").decode()
    assert saved.count(",cohort,40X") == 12 and ",a," not in saved
    tab.click("Close")
    tab.choose("Colour by", "Patient")
    assert tab.chart().evaluate("c => c._fullData.at(-1).mode") == "lines"
    tab.click("Random")
    assert "in the lasso" not in tab.text and tab.tiles[0] == tab.parameters["image"]
    tab.press("Click and pan")
    x, y = tab.chart().evaluate("c => [c._fullData[0].x[0], c._fullData[0].y[0]]")
    tab.page.mouse.move(*tab.point(x, y))
    tab.page.mouse.wheel(0, -300)
    tab.page.wait_for_timeout(500)
    zoom = "c => c._fullLayout.xaxis.range"
    zoomed = tab.chart().evaluate(zoom)
    tab.click_point(x, y)
    assert tab.parameters["image"].startswith("40x/a/patient-a0/")
    assert tab.chart().evaluate(zoom) == pytest.approx(zoomed) and np.ptp(zoomed) < 1.05


def test_another_dataset_starts_on_its_own_magnification(tab):
    tab.choose("Dataset", "single")
    tab.choose("Dataset", "cohort")
    assert tab.page.get_by_role("combobox", name="Magnification").input_value() == "40X"


def random_step(tab, rng):
    main = tab.page.get_by_test_id("stMain")
    kinds = {
        "slider": main.get_by_role("slider"),
        "switch": main.locator("[role=radio][aria-checked=false], [role=tab][aria-selected=false]").filter(
            has_not_text=re.compile("UMAP|Evaluation|Region")
        ),
        "box": tab.page.get_by_role(
            "combobox", name=re.compile("^(Channel|Recipe|Colour by|Magnification)$")
        ),
        "random": main.get_by_role("button", name="Random"),
    }
    offered = {kind: each.filter(visible=True) for kind, each in kinds.items()}
    kind = rng.choice(
        [kind for kind, each in offered.items() for _ in range(2) if each.count()] + ["page"] * 3
    )
    if kind == "page":
        tab.go(rng.choice([title for title, _ in PAGES.values()]))
        return
    control = offered[kind].nth(rng.randrange(offered[kind].count()))
    control.press("ArrowLeft") if kind == "slider" else control.click()
    if kind == "box":
        options = tab.page.get_by_role("option")
        options.first.wait_for()
        options.nth(rng.randrange(min(3, options.count()))).click()
    tab.page.wait_for_timeout(600 if kind == "slider" else 0)
    tab.settle()


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTOTOPO_TEST_WALKS", "1"))))
@pytest.mark.long
def test_after_any_step_a_link_and_back_then_forward_show_the_same_view(chromium, tab, site, seed):
    rng = random.Random(seed)
    tab.go(("Search", "Betti curves")[seed % 2])
    with Tab(chromium, tab.page.url) as second:
        for _ in range(6):
            before, earlier = tab.page.evaluate(SHOWN), tab.page.url
            random_step(tab, rng)
            after = tab.page.evaluate(SHOWN)
            second.open(tab.page.url)
            assert second.page.evaluate(SHOWN) == after, tab.page.url
            if tab.page.url != earlier:
                for steps, expected in ((-1, before), (1, after)):
                    tab.travel(steps)
                    assert tab.page.evaluate(SHOWN) == expected, tab.page.url
    tab.open(tab.page.url)
    assert tab.page.evaluate(SHOWN) == after


def test_a_control_that_two_pages_share_keeps_its_value(tab):
    for title, channel in (("Betti curves", "gray"), ("Inspector", "gray"), ("Betti curves", "blue")):
        tab.go(title)
        assert tab.page.get_by_role("combobox", name="Channel").input_value() == channel
        if title == "Inspector":
            tab.choose("Channel", "blue")


@pytest.mark.parametrize(("shown", "other"), [(None, "b"), ("a", "b"), ("b", "a")])
def test_random_chooses_another_image_than_the_one_shown(monkeypatch, shown, other):
    monkeypatch.setattr(address, "current", lambda: address.State(image=shown))
    assert {chooser._another(pd.DataFrame({"name": ["a", "b"]})) for _ in range(30)} == {other}


def test_the_address_holds_every_field():
    changes = {
        "only": ("a=b", "c>1"),
        "crop": (1, -2),
        "decision": 0.25,
        "shares": False,
        "my_own.v2.range": (0, 9),
    }
    state = address.State().changed(changes)
    assert address.read(state.parameters()) == state
    assert (
        address.read({"k": ["x"], "decision": ["nan"], "tuning": ["1"], "other.nothing": ["1"]})
        == address.State()
    )


@pytest.mark.long
def test_a_messy_folder_is_cleaned_and_trained_on_in_the_browser(tab, tmp_path):
    root = write_cohort(tmp_path / "messy", 3, 2)
    shutil.copy(root / "fine/patient-f0/0.png", root / "fine/patient-f0/copy.png")
    save(root / "fine/patient-f1/glass.png", np.full((48, 48, 3), 240, np.uint8))
    tab.go("Datasets")
    tab.click("Add a dataset")
    tab.type("Folder", root)
    tab.press("Add")
    tab.press("Audit")
    tab.click("Read the images")
    tab.click("Keep one of each")
    assert tab.tiles == ["fine/patient-f1/glass.png"]
    tab.click("Leave out or relabel")
    tab.click("Leave out all 1")
    tab.press("Gallery")
    tab.click("Leave out or relabel")
    tab.press("Relabel")
    tab.choose("New label", "fine")
    tab.page.get_by_text("This one").first.click()
    tab.click("Relabel the 1 ticked")
    assert ht.open_dataset("messy").counts("label") == {"coarse": 5, "fine": 7}
    tab.click("Undo")
    tab.press("Decisions")
    assert tab.download("Save the decisions").count(b"leave out") == 2
    tab.go("Train")
    tab.click("Train")
    tab.click("Open the run", "link")
    tab.sees("Left out: 2 images")
    assert len(list(root.rglob("*.png"))) == 14


def test_no_message_shows_a_flag_on_a_page():
    source = Path(ht.__file__).parent
    files = [
        path for path in source.rglob("*.py") if not {"commands", "dashboard", "cli.py"} & set(path.parts)
    ]
    texts = [
        text
        for path in files
        for text in re.findall(r'"([^"\n]*(?:in|with) --[a-z][^"\n]*)"', path.read_text("utf-8"))
    ]
    assert len(texts) > 4 and [text for text in texts if "--" in for_page(text)] == []
