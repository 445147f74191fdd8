import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pyvips
import tifffile
from PIL import Image

import histotopo as ht
from histotopo import open_dataset
from histotopo.api.heat import run_heat
from histotopo.datasets.slide_plan import Tiling
from histotopo.datasets.tiling import tile_slides
from histotopo.images.decode import read_image
from histotopo.slides.geojson import tile_geojson
from tests.samples import run, run_json, save, texture, write_slide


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


def pyramid(path, pixels, description="Aperio Image Library\n|AppMag = 20|MPP = 0.5", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(
        path, pixels, tile=(256, 256), compression="zlib", description=description, metadata=None, **options
    )
    return path


def stained(seed, shape=(448, 448), grain=2.0):
    return (texture(seed, grain, shape) * [0.9, 0.5, 0.9] + 20).astype(np.uint8)


@pytest.mark.parametrize("options", [(), ("--magnification", 10, "--size", 64, "--cap", 5)])
def test_slides_read_in_place_give_the_vectors_of_their_tiles(tmp_path, options):
    slide = pyramid(tmp_path / "slides/a/one.svs", stained(1, (700, 700)))
    run("tile", slide, "--out", tmp_path / "tiles", *options)
    tables = []
    for name in ("slides", "tiles"):
        run(
            "extract",
            tmp_path / name,
            "--out",
            out := tmp_path / "out.csv",
            "--metadata",
            *options * (name == "slides"),
        )
        tables.append(pd.read_csv(out).sort_values(["x", "y"], ignore_index=True))
    pd.testing.assert_frame_equal(*(each.drop(columns=["path", "label"]) for each in tables))
    assert len(tables[0]) == (5 if options else 9) and set(tables[0]["label"]) == {"a"}
    np.testing.assert_array_equal(
        ht.BettiFeatures().transform(tables[0]["path"]), tables[0].filter(like="_b")
    )


def test_a_slide_past_the_limit_for_an_image_is_read_from_top_to_bottom(tmp_path, monkeypatch):
    for module in ("slides.reading", "datasets.slide_folder"):
        monkeypatch.setattr(f"histotopo.{module}.MAX_PIXELS", 1000)
    save(tmp_path / "slides/flat.png", pixels := stained(2, (700, 500)))
    data = open_dataset(tmp_path / "slides", scanned_at=20, size=64)
    expected = [pixels[y : y + 64, x : x + 64] for x, y in data.table[["x", "y"]].to_numpy()]
    np.testing.assert_array_equal(ht.extract(data).iloc[:, 4:], ht.BettiFeatures().transform(expected))
    assert len(data) == 70
    with pytest.raises(ht.InputError, match="does not state its scale"):
        open_dataset(tmp_path / "slides")


def test_images_beside_slides_are_read_as_images(cohort):
    pyramid(cohort / "fine/whole.svs", stained(3))
    assert len(data := open_dataset(cohort)) == 40 and "--whole-slides" in data.notes[0]


def test_a_stated_scale_is_used_and_never_much_enlarged(tmp_path):
    tifffile.imwrite(
        tmp_path / "striped.tif", stained(4), resolution=(40000, 40000), resolutionunit="CENTIMETER"
    )
    tifffile.imwrite(tmp_path / "x.ome.tif", stained(4), tile=(256, 256), metadata={"PhysicalSizeX": 0.25})
    found = tile(tmp_path / "striped.tif", tmp_path / "x.ome.tif", out=tmp_path / "t")
    assert [(each["span"], each["tiles"]) for each in found["slides"]] == [(448, 1)] * 2
    with pytest.raises(SystemExit, match="it has 5x"):
        tile(
            pyramid(tmp_path / "five.svs", stained(4), "Aperio Image Library\n|AppMag = 5|MPP = 2"),
            out=tmp_path / "t",
        )
    with pytest.raises(SystemExit, match="holds tiles of 224 pixels"):
        tile(write_slide(tmp_path / "s.png"), "--size", 128, out=tmp_path / "t")


def test_a_damaged_block_costs_only_the_tiles_that_touch_it(tmp_path):
    path = pyramid(tmp_path / "slides/bad.svs", stained(5, (900, 900)))
    with tifffile.TiffFile(path) as slide, path.open("r+b") as file:
        file.seek(slide.pages[0].dataoffsets[5])
        file.write(b"garbage" * 50)
    (found,) = tile(path, out=tmp_path / "t")["slides"]
    assert (found["tiles"], found["damaged"]) == (12, 4)
    assert run_json("extract", path.parent)["left_out"] == {"unreadable: a damaged part of its slide": 4}


@pytest.mark.parametrize(
    ("ground", "tiles"),
    [((223, 215, 213), 1), ((225, 215, 190), 1), ((40, 130, 90), 1), ((30, 60, 160), 1), ("fat", 9)],
)
def test_glass_and_ink_are_not_tissue_and_fat_is(tmp_path, ground, tiles):
    pixels = np.random.default_rng(0).normal(0, 2, (672, 672, 3)) + 243
    if ground == "fat":
        pixels[np.arange(672) % 70 < 2] = pixels[:, np.arange(672) % 90 < 2] = (215, 180, 210)
    else:
        pixels[300:] += np.subtract(ground, 243)
    pixels[:224, :224] = stained(6, (224, 224))
    assert tile(save(tmp_path / "s.png", pixels.astype(np.uint8)), out=tmp_path / "t")["tiles"] == tiles


def test_annotations_restrict_and_label_the_tiles(tmp_path):
    def square(left, top, side):
        return [[left, top], [left + side, top], [left + side, top + side], [left, top + side], [left, top]]

    for name in "ab":
        pyramid(tmp_path / f"slides/{name}.svs", stained(7, (900, 900)))
    ring = {
        "type": "MultiPolygon",
        "coordinates": [[square(0, 0, 672), square(224, 224, 224)], [square(672, 672, 224)]],
    }
    feature = {"type": "Feature", "geometry": ring, "properties": {"classification": {"name": "Tumor"}}}
    (tmp_path / "a.geojson").write_text(json.dumps([feature]))
    points = "".join(f'<Coordinate X="{x},5" Y="{y}"/>' for x, y in square(0, 0, 448))
    (tmp_path / "b.xml").write_text(
        '<ASAP_Annotations><Annotation Type="Polygon" '
        f'PartOfGroup="Stroma">{points}</Annotation></ASAP_Annotations>'
    )
    tile(tmp_path / "slides", "--annotations", tmp_path, out=tmp_path / "t")
    for data in (open_dataset(tmp_path / "slides", annotations=tmp_path / "."), open_dataset(tmp_path / "t")):
        assert data.counts("label") == {"Stroma": 4, "Tumor": 9} and "a/a_x224_y224.png" not in set(
            data.table["name"]
        )


def test_geojson_counts_from_the_scanned_corner_both_ways(real, tmp_path):
    subprocess.run([sys.executable, real / "faults/make.py", tmp_path / "faults"], check=True)
    slide = tmp_path / "faults/slides/offset.scn"
    (written,) = run_json("geojson", slide, "--out", tmp_path / "out", "--cap", 16)["files"]
    document = json.loads(Path(written).read_text())
    assert document["features"][0]["geometry"]["coordinates"][0][0] == [0, 0]
    Path(written).write_text(json.dumps(document["features"][:1]))
    assert open_dataset(slide, annotations=written).table[["x", "y"]].to_numpy().tolist() == [[2240, 1792]]


def write_slides(root, count=12, seed=0):
    """In every second slide, two of 16 tiles of 64 pixels are fine-grained."""
    for number in range(count):
        pixels = stained(seed + number, (256, 256))
        if number % 2:
            pixels[64:128, :128] = stained(seed + 100 + number, (64, 128), 0.8)
        pyramid(root / f"s{seed + number}.svs", pixels)
    rows = (
        f"s{seed + number},{('normal', 'tumour')[number % 2]},P{seed + number}" for number in range(count)
    )
    (table := root.with_suffix(".csv")).write_text("\n".join(["slide,label,patient", *rows]))
    return open_dataset(root, labels=table, size=64, unit="slide")


def test_slides_are_the_unit_everywhere(tmp_path):
    data, other = write_slides(tmp_path / "own"), write_slides(tmp_path / "other", 6, 500)
    tiles, means = ht.extract(data.unpooled, metadata=True), ht.extract(data).set_index("slide")
    np.testing.assert_allclose(
        means.filter(like="_b"), tiles.groupby("slide")[list(means.filter(like="_b"))].mean().loc[means.index]
    )
    assert (len(ht.embed(data, layout="pca").table), ht.bands(data).bands[0].images) == (12, 6)
    assert ht.differences(data).p < 0.05 and len(ht.evaluate(data, "topoc", 3).queries) == 12
    assert ht.find_similar(data, tmp_path / "own/s1.svs", "topoc", 3).vote == "tumour"

    trained = ht.train(data, "auto", "topoc")
    assert trained.scores.auc > 0.8 and trained.score(other).auc == 1  # a fold has few slides to learn from
    (row,) = run_json("predict", trained.id, tmp_path / "other/s501.svs")["predictions"]
    assert (row["slide"], row["images"], row["label"]) == ("s501", 16, "tumour")
    highest = run_heat(trained, other.select(where="slide=s501"), "tumour").tiles.nlargest(2, "value")
    assert sorted(highest[["x", "y"]].to_numpy().tolist()) == [[0, 64], [64, 64]]

    mixed = ht.evaluate(data.relabel(["s0/s0_x0_y0.png"], "tumour"), "topoc", 3)
    assert len(mixed.queries) == 11 and "With several labels, and so not scored: 1 slide." in mixed.sentences
    chance = data.table["slide"].isin(["s0", "s1", "s2", "s3", "s4", "s5"])
    low, high = ht.train(
        data.relabel(chance, "normal").relabel(~chance, "tumour"), "auto", "topoc"
    ).scores.intervals["auc"]
    assert low < 0.5 < high


@pytest.mark.parametrize("unit", ["image", "slide"])
def test_a_runs_own_slides_are_no_other_cohort_however_they_are_cut(tmp_path, unit):
    trained = ht.train(write_slides(tmp_path / "own", 6).select(unit=unit), "auto", "topoc")
    write_slides(tmp_path / "other", 6, 500)
    for number in (0, 1):
        shutil.copy(tmp_path / f"own/s{number}.svs", tmp_path / f"other/s50{number}.svs")
    for cut in ({}, {"size": 64, "cap": 5}):
        scores = trained.score(open_dataset(tmp_path / "other", labels=tmp_path / "other.csv", **cut))
        assert scores.predictions.table["slide"].nunique() == 4 and scores.shared == 2 * cut.get("cap", 16)


def test_a_runs_slides_are_known_under_any_cap_size_or_name(tmp_path):
    write_slides(root := tmp_path / "own", 6)
    trained = ht.train(open_dataset(root, labels=tmp_path / "own.csv", size=64, cap=4), "auto", "topoc")
    whole = open_dataset(root, labels=tmp_path / "own.csv", size=64)
    assert "new" not in set(trained.predict(whole)["standing"])
    assert set(trained.predict(whole, unit="slide")["standing"]) == {"patient seen in training"}
    run("tile", root, "--labels", tmp_path / "own.csv", "--size", 80, "--out", tmp_path / "tiles")
    with pytest.raises(ht.InputError, match="run's own cohort"):
        trained.score(open_dataset(tmp_path / "tiles"))
    (written, *_) = run_json("geojson", root, "--run", trained.id, "--out", tmp_path / "out")["files"]
    drawn = json.loads(Path(written).read_text())
    assert len(drawn["features"]) == 16
    Path(written).write_text(json.dumps(drawn | {"features": [*drawn["features"], {"type": "Feature"}]}))
    with pytest.raises(SystemExit, match="may hold your annotations"):
        run("geojson", root, "--out", tmp_path / "out")
    found = ht.find_similar(whole, root / "s0.svs", "topoc", 80)
    assert found.matches.patient_left_out == "P0" and "s0" not in set(found.slides()["slide"])


def test_tiles_are_not_kept_under_annotations_that_have_changed(tmp_path):
    def tiled(label):
        outline = {"type": "Polygon", "coordinates": [[[0, 0], [900, 0], [900, 700], [0, 700], [0, 0]]]}
        drawn = {"type": "Feature", "geometry": outline, "properties": {"classification": {"name": label}}}
        (file := tmp_path / "s.geojson").write_text(json.dumps([drawn]))
        return tile(slide, "--annotations", file, out=tmp_path / "t")["tiles"]

    slide = write_slide(tmp_path / "s.png")
    assert tiled("tumour") == tiled("tumour") == 2
    with pytest.raises(SystemExit, match="other annotations"):
        tiled("stroma")
