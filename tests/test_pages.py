"""Training, results, the map, the inspector, regions, slides and uploads, in Chromium."""

import json
import re
import shutil

import numpy as np
import pytest

from histotopo import betti_curves, open_dataset, train
from histotopo.features.extraction import extract
from histotopo.features.presets import TOPOC
from histotopo.images.decode import read_image
from histotopo.workspace.registry import Source, add_entry
from tests.browser import Tab, serve
from tests.samples import save, texture, write_cohort, write_slide
from tests.test_knowing import other_cohort, table_for
from tests.test_slides import write_slides


@pytest.fixture(scope="module")
def site(tmp_path_factory, chromium):
    """A server whose dataset is extracted and has one run, made through the pages."""
    root = write_cohort(tmp_path_factory.mktemp("data") / "cohort", shape=(100, 140))
    with serve(tmp_path_factory.mktemp("home"), root) as server:
        with Tab(chromium, f"{server.url}/datasets") as tab:
            tab.click("Extract")
            tab.sees("The topology is extracted")
            assert "is finished" not in tab.text
            tab.go("Train")
            tab.click("Train")
            tab.sees("Balanced accuracy")
        server.root = root
        yield server


def test_results(chromium, site, tmp_path):
    with Tab(chromium, f"{site.url}/results") as tab:
        tab.sees("Split:")
        headline = re.search(r"Balanced accuracy \S+ \(.*\)", tab.text)[0]
        tab.click_point(1, 1)
        assert tab.tiles and all(name.startswith("fine/") for name in tab.tiles)
        tab.nudge("Decision threshold", "End")
        assert "Sensitivity for fine 0.000" in tab.text
        assert headline in tab.text
        assert tab.download("Predictions").count(b"\n") == 41
        for section in (
            "All scores",
            "ROC and precision",
            "Importance and loss",
            "Mistakes",
            "Other runs",
            "New images",
        ):
            tab.press(section)
        tab.upload(save(tmp_path / "new.png", texture(900, 2.0, (100, 140))))
        tab.sees("· new")
        assert "coarse" in tab.page.locator("figure.tile").inner_text()
        tab.click("Rename or delete")
        tab.type("Name", "*first*")
        tab.press("Save")
        tab.go("Train")
        assert "*first*" in tab.text


def test_the_viewer_counts_as_the_kernel_does(chromium, site):
    name = "fine/patient-f1/2.png"
    curves = betti_curves(read_image(site.root / name)[..., 1])
    with Tab(chromium, f"{site.url}/inspector?dataset=cohort&channel=green&image={name}") as tab:
        tab.page.locator(".b0").first.filter(has_text=re.compile(r"\d")).wait_for()
        sweep = """async slider => {
            const found = [], root = slider.getRootNode();
            for (let level = 0; level < 256; level += 5) {
                slider.value = level;
                slider.dispatchEvent(new Event("input"));
                await new Promise(requestAnimationFrame);
                found.push([".b0", ".b1"].map(name => +root.querySelector(name).textContent));
            }
            return found;
        }"""
        np.testing.assert_array_equal(tab.page.locator("#threshold").evaluate(sweep), curves.T[::5])
        birth, death = tab.chart().evaluate("c => [c._fullData[2].x[0], c._fullData[2].y[0]]")
        tab.click_point(birth, death)
        assert tab.parameters["bar"] == f"1_{birth}_{death}"
        assert tab.page.locator("#level").inner_text() == str(birth)
        tab.click("Clear the outline")
        tab.press("As a barcode")
        born, dies = tab.chart().evaluate("c => [...c._fullData[2].x].slice(0, 2)")
        tab.click_point((born + dies) / 2, tab.chart().evaluate("c => c._fullData[2].y[0]"))
        assert tab.parameters["bar"] == f"1_{born}_{dies}"

        tab.press("Prediction")
        tab.sees("did not train on this image")
        place, push = max(
            tab.chart().evaluate("c => [...c._fullData[0].x].map((x, i) => [x, c._fullData[0].y[i]])"),
            key=lambda bar: bar[1],
        )
        tab.click_point(place, push / 2)
        assert tab.page.locator("#level").inner_text() == str(place % 50 * 255 // 49)


def test_the_map(chromium, site):
    with Tab(chromium, f"{site.url}/map") as tab:
        tab.sees("UMAP 1")
        assert "class 100% of the time" in tab.text
        x, y = np.array(tab.chart().evaluate("c => [[...c._fullData[0].x], [...c._fullData[0].y]]"))
        (left, right), (low, high) = ((each.min() - 0.02, each.max() + 0.02) for each in (x, y))
        tab.drag((left, low), (left, high), (right, high), (right, low), (left, low))
        tab.sees("20 images in the lasso")
        tab.open(tab.page.url)
        assert tab.tiles and all(name.startswith("coarse/") for name in tab.tiles)
        assert tab.download("The selection").count(b"coarse/") == 20
        tab.press("Click and pan")
        tab.click_point(x[0], y[0])
        assert tab.parameters["image"].startswith("coarse/")
        tab.choose("Colour by", "A run's mistakes")
        assert "right" in [name for name, _ in tab.traces()]


@pytest.mark.long
def test_regions_and_why(chromium, site):
    with Tab(chromium, f"{site.url}/search?mode=Region&window=64") as tab:
        tab.click("Extract")
        tab.sees("Nearest regions")
        tab.drag((10, 10), (50, 60))
        assert np.allclose(list(map(int, tab.parameters["box"].split("_"))), [30, 35], atol=2)
        assert len(tab.tiles) == 5 and not any("patient-c0" in name for name in tab.tiles)
        assert tab.download("Save this answer").count(b"<img") == 6
        found, asked = tab.tiles, tab.parameters
        tab.click("Why?", "link")
        assert tab.page.locator("figure canvas").filter(visible=True).count() == 2
        for come_back in (tab.page.go_back, lambda: tab.go("Search"), tab.page.go_back):
            come_back()
            tab.sees("Nearest regions")
            assert tab.tiles == found and tab.parameters.items() >= asked.items()
            tab.click("Why?", "link")


@pytest.mark.long
def test_evaluation_comparison_tables_and_report(chromium, site):
    with Tab(chromium, f"{site.url}/search?mode=Evaluation", dark=True) as tab:
        tab.sees("To choose among them fairly")
        assert "Precision@5 1.000" in tab.text
        tab.go("Compare")
        tab.click("Compare")
        tab.sees("what to expect of the winner")
        tab.click("Adopt")
        tab.press("Adopt")
        assert tab.page.title().startswith("Search") and "recipe" in tab.parameters
        tab.go("Compare")
        tab.press("The papers' tables")
        tab.click("Build the tables")
        tab.sees("no figures for this dataset")
        tab.go("Betti curves")
        tab.click("Save")
        assert b"coarse (20 images, 5 patients)" in tab.download("Its data, as CSV")
        assert tab.download("Download plot").startswith(b"\x89PNG")
        tab.press("SVG")
        with tab.page.expect_download() as saved:
            assert b"fill: rgb(255, 255, 255); fill-opacity: 1" in tab.download("Download plot")
        assert saved.value.suggested_filename == "cohort-bands.svg"


@pytest.mark.long
def test_a_slide_becomes_a_dataset_with_a_heat_map(chromium, site, tmp_path):
    with Tab(chromium, f"{site.url}/slides") as tab:
        tab.type("A slide, or a folder of slides", write_slide(tmp_path / "biopsy.png"))
        tab.choose("Scanned at", "20x")
        tab.press("Tile")
        tab.click("Look at the slide")
        tab.click("Extract")
        tab.sees("Each square is a tile")
        tab.page.locator("#slide").click(position={"x": 450, "y": 235})
        tab.sees("The chosen tile")
        assert tab.tiles == ["biopsy/biopsy_x448_y224.png"]
        tab.choose("Show", "A run's prediction")
        tab.sees("2 unfamiliar")
        assert len(json.loads(tab.download("GeoJSON"))["features"]) == 2
        tab.click("Find tiles like it")
        assert tab.tiles == ["biopsy/biopsy_x448_y224.png"] * 2
        assert tab.parameters["image"] == tab.tiles[0]


def test_a_zip_and_a_table_are_uploaded(chromium, site, tmp_path):
    for index in range(4):
        save(tmp_path / "flat" / f"{index}.png", texture(index))
    (tmp_path / "t.csv").write_text("image;verdict;site\n0;a;x\n1;a;y\n2;b;x\n3;b;y\n9;b;y\n")
    with Tab(chromium, f"{site.url}/datasets") as tab:
        tab.click("Add a dataset")
        tab.press("An upload")
        tab.upload(shutil.make_archive(tmp_path / "flat", "zip", tmp_path / "flat"))
        tab.press("Continue")
        tab.press("Labels from a spreadsheet, file names or fold files")
        tab.upload(tmp_path / "t.csv")
        tab.sees("Choose the columns above")
        tab.choose("Label", "verdict")
        tab.sees("4 images, 2 classes")
        tab.sees("Rows without a file: 1")
        tab.press("Add")
        tab.choose("Filter", "site=x")
        assert tab.tiles == ["0.png", "2.png"]


def test_a_column_is_tested_on_the_classes_in_view(chromium, site, tmp_path, monkeypatch):
    monkeypatch.setenv("HISTOTOPO_HOME", str(site.home))
    root = write_cohort(tmp_path / "aged", 7, 1)
    entry = add_entry(Source(str(root), labels=str(table_for(root, age=lambda number: 40 + number))))
    extract(open_dataset(entry.name), [TOPOC])
    with Tab(chromium, f"{site.url}/?dataset=aged&by=age&classes=fine&classes=gone") as tab:
        assert re.search(r"this view alone.* 7 patients", tab.text)


@pytest.mark.parametrize("page", ["map", "inspector", "search", "results", "compare"])
def test_an_edited_link_gives_a_working_page(chromium, site, page):
    query = (
        "image=gone&run=gone&recipe=gone&bar=9_x&cell=7_7&threshold=999&lasso=a_1&k=-3&beside=gone&layout=PCA"
    )
    with Tab(chromium, f"{site.url}/{page}?dataset=cohort&{query}") as tab:
        assert not tab.page.get_by_test_id("stAlertContentError").count()
        assert page == "compare" or (tab.traces() and "in this link" in tab.text)


@pytest.mark.long
def test_a_study_is_done_without_code(chromium, site, tmp_path):
    other = other_cohort(tmp_path / "second", ("big", "fine"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HISTOTOPO_HOME", str(site.home))
        add_entry(Source(str(other)))
    with Tab(chromium, f"{site.url}/?dataset=cohort") as tab:
        lead = re.search(r"The classes differ \(p = .*", tab.text)[0]
        assert tab.chart().evaluate("c => c._fullLayout.shapes.length") and "Exploratory" not in tab.text
        tab.nudge("Resolution")
        assert lead in tab.text and "Exploratory" in tab.text
        tab.choose("Channel", "luma")
        tab.click(re.compile(r"Show \w+ b\d"))
        assert f"most in {tab.page.get_by_role('combobox', name='Channel').input_value()} b" in lead
        tab.open(f"{site.url}/results?dataset=cohort&result=Another+cohort&cohort=second")
        tab.sees("the best control")
        tab.choose("Its classes", "big is coarse")
        tab.click("Score")
        tab.sees("On this cohort")
        tab.press("Methods")
        (file := tmp_path / "sent.histotopo").write_bytes(tab.download("Export the run"))
        tab.go("Train")
        tab.click("Import a run")
        tab.upload(file)
        tab.press("Import")
        tab.sees("Score the frozen run on")
        assert "imported" in tab.page.get_by_role("combobox", name="Run", exact=True).input_value()


def test_from_a_slides_cell_to_the_tissue_that_decided(chromium, site, tmp_path, monkeypatch):
    monkeypatch.setenv("HISTOTOPO_HOME", str(site.home))
    data = write_slides(tmp_path / "whole")
    add_entry(data.selection.source)
    trained = train(data, "auto", "topoc")
    view = f"dataset=whole&only=label%3Dnormal&run={trained.id}&cell=1_1&patches=true"
    with Tab(chromium, f"{site.url}/results?{view}") as tab:
        assert "filter does not apply" in tab.text
        row = trained.prediction_table().set_index("name").loc[tab.tiles[0]]
        tab.page.get_by_role("link", name="Slide", exact=True).first.click()
        tab.sees(f"calls this slide tumour, probability {row['confidence']:.2f} (held out)")
        assert tab.tiles[0].startswith(f"{row['slide']}/") and "only" not in tab.parameters
        tab.press("Zoom in")
        assert re.search(r"_x(0|64)_y64", tab.parameters["tile"])
        before = tab.parameters["field"]
        tab.page.locator("#in").click()
        tab.page.locator("#slide[data-sharp=true]").wait_for()
        tab.settle()
        assert tab.parameters["field"] != before and int(tab.page.locator(".b0").inner_text()) > 0
        tab.travel(-1)
        assert tab.parameters["field"] == before
