import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import pyvips
from PIL import Image

from histotopo import open_dataset
from histotopo.images.decode import read_image
from histotopo.slides.geojson import tile_geojson
from histotopo.slides.plan import Tiling
from histotopo.slides.tiling import tile_slides
from tests.samples import run, run_json, save, write_slide


@pytest.mark.parametrize("background", [255, 0, "transparent"])
def test_only_tissue_is_kept_and_in_its_place(tmp_path, background):
    pixels = read_image(
        slide := write_slide(tmp_path / "s.png", background=60 if background == "transparent" else background)
    )
    if background == "transparent":
        save(slide, np.dstack([pixels, np.uint8(255) * (pixels != 60).any(axis=2)]))
    run("tile", slide, "--out", tmp_path / "tiles", "--scanned-at", "20x")
    dataset = open_dataset(tmp_path / "tiles")
    assert dataset.table[["slide", "patient", "x", "y"]].to_numpy().tolist() == [
        ["s", "s", 224, 224],
        ["s", "s", 448, 224],
    ]
    assert not dataset.skipped
    np.testing.assert_array_equal(read_image(dataset.table["path"][1]), pixels[224:448, 448:672])


@pytest.mark.parametrize("name", ["s.png", "s.jpg", "s.tif", "deep.tif"])
@pytest.mark.parametrize("size", [150, 224])
def test_a_flat_slide_is_read_in_any_format_at_any_tile_size(tmp_path, name, size):
    image = pyvips.Image.new_from_file(write_slide(tmp_path / "drawn.png", tissue=(0, 0, 900, 700)))
    (image.colourspace("rgb16") if name == "deep.tif" else image).write_to_file(tmp_path / name)
    run("tile", tmp_path / name, "--out", tmp_path / "tiles", "--scanned-at", 20, "--size", size)
    table, pixels = open_dataset(tmp_path / "tiles").table, read_image(tmp_path / name)
    assert len(table) == (900 // size) * (700 // size)
    for path, x, y in table[["path", "x", "y"]].itertuples(index=False):
        np.testing.assert_array_equal(read_image(path), pixels[y : y + size, x : x + size])


def test_black_padding_inside_a_tile_does_not_pass_for_tissue(tmp_path):
    run(
        "tile",
        write_slide(tmp_path / "s.png", background=0, tissue=(0, 0, 150, 224)),
        "--out",
        tmp_path / "tiles",
        "--scanned-at",
        20,
    )
    assert read_image(tmp_path / "tiles/s/s_x0_y0.png")[:, 150:].min() == 255


def test_a_slide_without_a_scale_is_asked_about(tmp_path):
    with pytest.raises(SystemExit, match="--scanned-at"):
        run("tile", write_slide(tmp_path / "s.png"), "--out", tmp_path / "tiles")


def test_ubc_ocean_is_cut_at_one_scale_and_scored_per_slide(tmp_path):
    rows = ["image_id,label,image_width,image_height,is_tma"]
    for number in range(4):
        write_slide(tmp_path / "ubc/train_images" / f"{number}.png", (900, 900), 0, (0, 0, 896 - number, 896))
        rows.append(f"{number},{'CC' if number % 2 else 'EC'},900,900,{number == 3}")
    (tmp_path / "ubc/train.csv").write_text("\n".join(rows))
    (tmp_path / "ubc/train_images/broken.png").write_text("no")
    tiled = run_json("tile", tmp_path / "ubc", "--out", tmp_path / "tiles", "--cap", 6)
    assert [(each["span"], each["tiles"]) for each in tiled["slides"]] == [(224, 6)] * 3 + [(448, 4)]
    assert "broken.png" in tiled["skipped"][0]
    table = open_dataset(tmp_path / "tiles").table
    assert {Image.open(path).size for path in table["path"]} == {(224, 224)}
    assert run_json("train", tmp_path / "tiles", "--split", "image")["slide_vote"]["votes"] >= 2
    assert {
        each["slide"]
        for each in run_json("search", tmp_path / "tiles", table["path"][0], "--slides")["slides"]
    } == set("123")
    run("tile", tmp_path / "ubc", "--out", tmp_path / "tiles", "--cap", 6)
    assert open_dataset(tmp_path / "tiles").table.equals(table)
    with pytest.raises(SystemExit, match="there already"):
        run("tile", tmp_path / "ubc", "--out", tmp_path / "tiles")


def test_a_truncated_slide_leaves_nothing(tmp_path):
    slide = write_slide(tmp_path / "s.png")
    slide.write_bytes(slide.read_bytes()[:100_000])
    with pytest.raises(SystemExit, match="truncated"):
        run("tile", slide, "--out", tmp_path / "tiles", "--scanned-at", 20)
    assert not list((tmp_path / "tiles").iterdir())


def test_a_real_slide(real, tmp_path):
    (tmp_path / "t.csv").write_text("slide,label,patient\ncmu-1-small-region,skin,007\n")
    run(
        "tile",
        real / "data/slides/cmu-1-small-region.svs",
        "--out",
        tmp_path / "tiles",
        "--labels",
        tmp_path / "t.csv",
    )
    table = open_dataset(tmp_path / "tiles").table
    assert 30 < len(table) < 70  # of 117 places
    assert table.loc[0, ["label", "patient", "magnification"]].tolist() == ["skin", "007", "20X"]
    first = json.loads(tile_geojson(table.assign(value=1.5), 224, "b0"))["features"][0]
    assert first["geometry"]["coordinates"][0][2] == (table.loc[0, ["x", "y"]] + 224).tolist()


def test_a_table_of_slides_labels_their_tiles(tmp_path):
    run(
        "tile",
        *(write_slide(tmp_path / f"{name}.png") for name in "ab"),
        "--out",
        tmp_path / "tiles",
        "--scanned-at",
        20,
    )
    (tmp_path / "t.csv").write_text("slide,label,patient\nb.svs,y,007\na.svs,x,007\n")
    table = open_dataset(tmp_path / "tiles", labels=tmp_path / "t.csv").table
    assert (table["label"].tolist(), set(table["patient"])) == (list("xxyy"), {"007"})


def tile(*arguments, out):
    return run_json("tile", *arguments, "--out", out, "--scanned-at", 20)


@pytest.mark.parametrize("stamped", [True, False])
def test_another_slide_of_the_same_name_and_size_never_relabels_the_first(tmp_path, stamped):
    for patient, left in (("P1", 0), ("P2", 224)):
        write_slide(tmp_path / patient / "HE.tif", tissue=(left, 0, left + 448, 224))
        (tmp_path / f"{patient}.csv").write_text(f"file,label\nHE.tif,{patient}\n")
    tile(tmp_path / "P1/HE.tif", "--labels", tmp_path / "P1.csv", out=tmp_path / "t")
    if not stamped:  # as format 1 has it
        record = json.loads((tmp_path / "t/HE/slide.json").read_text())
        (tmp_path / "t/HE/slide.json").write_text(json.dumps({**record, "stamp": ""}))
    with pytest.raises(SystemExit, match="another slide of that name"):
        tile(tmp_path / "P2/HE.tif", "--labels", tmp_path / "P2.csv", out=tmp_path / "t")
    assert open_dataset(tmp_path / "t").classes == ["P1"]
    assert tile(shutil.copy(tmp_path / "P1/HE.tif", tmp_path), out=tmp_path / "t")["tiles"] == 2


def test_two_commands_at_once_leave_every_tile(tmp_path):
    slide = write_slide(tmp_path / "s.png", (1600, 1600), tissue=(0, 0, 1600, 1600))
    with ThreadPoolExecutor(3) as pool:
        tiled = list(
            pool.map(lambda _: tile_slides([str(slide)], tmp_path / "t", Tiling(32, scanned_at=20)), range(3))
        )
    assert [each.slides[0].tiles for each in tiled] == [len(open_dataset(tmp_path / "t"))] * 3 == [2500] * 3
    assert [path.name for path in (tmp_path / "t").iterdir()] == ["s"]


def test_tiles_and_other_images_never_mix(cohort, tmp_path):
    slides = [write_slide(tmp_path / f"{name}.png") for name in "ab"]
    tile(*slides, out=tmp_path / "t")
    for stray in ("notes.png", "a/screenshot.png"):
        save(tmp_path / "t" / stray)
    dataset = open_dataset(tmp_path / "t")
    assert (len(dataset), dataset.classes, len(dataset.skipped)) == (4, [], 2)
    with pytest.raises(SystemExit, match="holds other images"):
        tile(*slides, out=cohort)
    tile(*slides, out=cohort / "tiles")
    assert open_dataset(cohort).classes == ["coarse", "fine"]


def test_the_files_of_a_dicom_series_are_one_slide(real, tmp_path):
    assert len(tile(real / "faults" / "dicom", out=tmp_path / "t")["slides"]) == 1
