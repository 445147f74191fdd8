"""The filtrations of arrangement, and what users bring: masks, cells, a scale, embeddings and backbones."""

import json
import subprocess
import sys
from dataclasses import replace

import gudhi
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import distance_transform_edt

import histotopo as ht
from histotopo.features.presets import CELLS, PRESETS
from histotopo.topology.cells import find_nuclei
from histotopo.topology.distances import signed_distance
from histotopo.topology.recipe import Filtration
from histotopo.topology.sample import Sample
from histotopo.topology.sweeps import mask_of, swept_image
from tests.samples import run, run_json, save, texture

LEVELS = np.arange(256)[:, None]


def alive(bars):
    births, deaths = np.reshape(bars, (-1, 2)).T
    return ((births <= LEVELS) & (deaths > LEVELS)).sum(axis=1)


def ring(count=12, radius=30):
    return 60 + radius * np.exp(2j * np.pi * np.arange(count) / count).view(float).reshape(-1, 2)


def with_nuclei(points, side=120):
    y, x = np.indices((side, side))
    dark = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 32) for a, b in points)
    return (235 * np.exp(-dark[..., None] * [0.9, 1.0, 0.4])).astype(np.uint8)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("kind", "channel", "scale"),
    [
        ("intensity", "gray", 0),
        ("contrast", "gray", 3),
        ("edges", "red", 2),
        ("shape", "nuclei", 1),
        ("shape", "lumens", 3),
    ],
)
def test_each_filtration_equals_gudhi(kind, channel, scale, masked):
    radii = np.hypot(*np.indices((70, 90)) - 35)
    sample = Sample(texture(3, 2.0, (70, 90)), {"mask": (radii > 8) & (radii < 33)} if masked else {})
    sweep = Filtration(channel, scale=scale, kind=kind)
    image = swept_image(sample, sweep).astype(float)
    if masked:
        image[~mask_of(sample, sweep, image.shape)] = np.inf
    complex = gudhi.CubicalComplex(top_dimensional_cells=image)
    complex.compute_persistence()
    expected = [alive(complex.persistence_intervals_in_dimension(each)) for each in (0, 1)]
    np.testing.assert_array_equal(sweep.compute(sample)[:2], expected)
    assert np.max(expected) > 3


def test_distances_are_scipys():
    inside = texture(1, 4.0, (60, 81))[..., 0] < 110
    expected = np.where(inside, 0.5 - distance_transform_edt(inside), distance_transform_edt(~inside) - 0.5)
    np.testing.assert_allclose(signed_distance(inside), expected, atol=1e-4)


def test_cells_equal_gudhis_cech_complex():
    points = np.random.default_rng(0).uniform(0, 119, (60, 2))
    tree = gudhi.DelaunayCechComplex(points=points).create_simplex_tree()
    tree.compute_persistence()
    expected = [alive(4 * np.sqrt(tree.persistence_intervals_in_dimension(each))) for each in (0, 1)]
    np.testing.assert_array_equal(
        ht.persistence(with_nuclei(ring()), filtration="cells", cells=points).curves, expected
    )


def test_a_ring_of_nuclei_is_found_and_measured_in_microns():
    image = with_nuclei(ring())
    assert np.abs(find_nuclei(Sample(image))[:, None] - ring()).sum(axis=2).min(axis=0).max() < 2
    doubled = np.asarray(Image.fromarray(image).resize((240, 240), Image.BICUBIC))
    for pixels, microns, radius in ((image, None, 30), (image, 0.5, 15), (doubled, 0.25, 15)):
        table = ht.persistence(pixels, filtration="cells", microns=microns, lifespan=20).table
        assert table["death"][table["dimension"] == 1].tolist() == [pytest.approx(radius, 0.05)]


@pytest.mark.parametrize("form", ["csv", "qupath", "geojson", "labels", "one table"])
def test_cells_come_in_any_form(tmp_path, form):
    points, folder = ring().round(), tmp_path / "cells"
    save(tmp_path / "images/a.png", texture(0, shape=(120, 120)))
    table = pd.DataFrame(points, columns=["x", "y"]).assign(type=["Tumor", "Immune"] * 6)
    folder.mkdir()
    if form == "csv":
        table.to_csv(folder / "a.csv", sep=";", decimal=",", index=False)
    elif form == "qupath":
        pd.DataFrame(
            {
                "Image": "a.png",
                "Classification": table["type"],
                "Centroid X µm": table["x"] / 2,
                "Centroid Y µm": table["y"] / 2,
            }
        ).to_csv(folder / "a.txt", sep="\t", index=False)
    elif form == "geojson":
        features = [
            {
                "geometry": {"type": "Point", "coordinates": [x, y]},
                "properties": {"classification": {"name": kind}},
            }
            for x, y, kind in table.to_numpy()
        ]
        (folder / "a.geojson").write_text(json.dumps({"features": features}))
    elif form == "labels":
        labels = np.zeros((120, 120), np.uint16)
        labels[*points.astype(int).T[::-1]] = 300 + np.arange(12)
        save(folder / "a_mask.png", labels)
    else:
        pd.concat([table.assign(image="a"), table[:2].assign(image="b")]).to_csv(
            folder := tmp_path / "all.csv", index=False
        )
    data = ht.open_dataset(tmp_path / "images", cells=folder, microns=0.5)
    recipe = replace(
        CELLS, channels=("all", "tumor"), scaling="counts", resolution=256, threshold_range=(0, 255)
    )
    with pytest.raises(ht.InputError, match="No cell has the type tumr"):
        ht.extract(data, replace(recipe, channels=("tumr",)))
    recipe = replace(recipe, channels=("all",)) if form == "labels" else recipe
    curves = ht.extract(data, recipe).iloc[0, 4:].to_numpy(int).reshape(-1, 2, 256)
    np.testing.assert_array_equal(
        curves[0], ht.persistence(with_nuclei(points), filtration="cells", cells=points).curves
    )
    assert curves[-1, 0, 0] == (12 if form == "labels" else 6)


@pytest.mark.parametrize("recipe", ["topoc", "thir", "robust", "architecture"])
def test_a_rectangular_mask_gives_the_crops_vector(tmp_path, recipe):
    image, mask = texture(2, 1.5, (80, 90)), np.zeros((80, 90), np.uint8)
    mask[10:61, 20:85] = 255
    save(tmp_path / "img/a.png", image), save(tmp_path / "labelcol/a.png", mask)
    whole, masked = ht.open_dataset(tmp_path), ht.open_dataset(tmp_path, masks=tmp_path / "labelcol")
    assert (len(whole), whole.classes, len(masked)) == (1, [], 1) and "masks" in whole.notes[0]
    for data, pixels in ((whole, image), (masked, image[10:61, 20:85])):
        np.testing.assert_allclose(
            ht.extract(data, recipe).iloc[:, 4:], ht.BettiFeatures(recipe).transform([pixels])
        )


def test_nothing_outside_a_mask_counts():
    outside = np.dstack([np.hypot(*np.indices((80, 80)) - 40) > 33] * 3)
    images = [
        np.ma.array(np.where(outside, texture(seed, shape=(80, 80)), texture(0, 1.5, (80, 80))), mask=outside)
        for seed in (1, 2)
    ]
    np.testing.assert_array_equal(*ht.BettiFeatures("architecture").transform(images))


def test_side_inputs_enter_the_cache_and_are_asked_for(cohort, tmp_path):
    mask = np.zeros((48, 48), np.uint8)
    mask[4:, :40] = 1
    for name in ht.open_dataset(cohort).table["name"]:
        save(tmp_path / "masks" / name, mask)
    data = ht.open_dataset(cohort, masks=tmp_path / "masks")
    trained, own = ht.train(data, "auto", "topoc"), data.table["path"][0]
    assert trained.side_inputs == ["mask"] and trained.predict([own])["standing"][0] == "held out"
    new = save(tmp_path / "new.png", texture(99, 0.7))
    for command in (("predict", trained.id, new), ("search", cohort, new, "--masks", tmp_path / "masks")):
        with pytest.raises(SystemExit, match="masks"):
            run(*command)
    assert trained.predict([new], masks=[mask])["label"][0] == "fine"
    assert not trained.explain(new, masks=mask).map[:, 47].any()
    before = ht.extract(data)
    save(tmp_path / "masks" / data.table["name"][0], mask.T.copy())
    changed = (
        (ht.extract(ht.open_dataset(cohort, masks=tmp_path / "masks")) != before).iloc[:, 4:].any(axis=1)
    )
    assert changed.tolist() == [True] + [False] * 39


def test_embeddings_are_a_block_and_a_control(cohort, tmp_path):
    table = ht.open_dataset(cohort).table
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 6))).add_prefix("e")
    noise.assign(file=table["name"], label=table["label"] == "fine")[::-1].to_parquet(
        path := tmp_path / "e.parquet", index=False
    )
    data = ht.open_dataset(cohort, embeddings=path)
    np.testing.assert_allclose(ht.extract(data, "embeddings").iloc[:, 4:], noise, 1e-6)
    scores = run_json("evaluate", cohort, "--preset", "topoc", "--embeddings", path)
    assert scores["controls"]["Your embeddings"]["precision_at_k"] < 0.7 < scores["precision_at_k"]

    trained = ht.train(data, "auto", "embeddings")
    noise.assign(file=table["name"]).iloc[:, ::-1].to_csv(other := tmp_path / "e.csv", index=False)
    again, own = (trained.predict(ht.open_dataset(cohort, embeddings=each)) for each in (other, path))
    pd.testing.assert_frame_equal(again, own)
    noise.assign(file=table["name"]).iloc[:, 2:].to_csv(other, index=False)
    with pytest.raises(ht.InputError, match="2 numbers fewer"):
        trained.predict(ht.open_dataset(cohort, embeddings=other))
    with pytest.raises(SystemExit, match="name of another picture"):
        run_json("search", cohort, save(tmp_path / "0.png", texture(999)), "--embeddings", path)


def test_the_controls_see_only_the_inside_of_a_mask(tmp_path):
    for seed in range(24):
        pixels, name = (
            np.random.default_rng(seed).integers(0, 256, (48, 48, 3), np.uint8),
            f"{'ab'[seed % 2]}/{seed}.png",
        )
        pixels[:, :24] = texture(seed, shape=(48, 24))
        pixels[:, 24:] //= 1 + seed % 2  # the class shows only outside
        save(tmp_path / "images" / name, pixels)
        save(tmp_path / "masks" / name, np.tile(np.arange(48) < 24, (48, 1)))
    whole, inside = (
        ht.evaluate(ht.open_dataset(tmp_path / "images", **masks), "topoc").controls
        for masks in ({}, {"masks": tmp_path / "masks"})
    )
    for title in ("Colour histogram", "Stain histogram"):
        assert inside[title]["precision_at_k"] < 0.7 < whole[title]["precision_at_k"]


@pytest.mark.parametrize(
    "text",
    [
        ",0,1\na.png,0.5,-1e-2\nb.png,2,3\n",
        "Made in May\n\nfile;site;f1;f2;\na;P1;0.5;−0,01;\n;;;\nb;P2;2;3;\n",
        ",image,label,f1,f2\n0,a,1,0.5,-0.01\n1,b,0,2,3\n",
    ],
)
def test_a_table_of_embeddings_loses_no_column(tmp_path, text):
    for name in "ab":
        save(tmp_path / "images" / f"{name}.png", texture(ord(name)))
    (path := tmp_path / "e.csv").write_text(text, "utf-8")
    found = ht.extract(ht.open_dataset(tmp_path / "images", embeddings=path), "embeddings")
    np.testing.assert_allclose(found.iloc[:, 4:], [[0.5, -0.01], [2, 3]], 1e-6)
    path.write_text(text.replace("0.5", "about 0.5"), "utf-8")
    with pytest.raises(ht.InputError, match="it holds about"):
        ht.open_dataset(tmp_path / "images", embeddings=path)


def test_architecture_is_topology_alone():
    assert (
        all(part.block.topological for part in PRESETS["architecture"].parts)
        and not PRESETS["architecture"].learn
    )


def test_on_the_demo_topology_wins_and_colour_does_not(paper_trees, monkeypatch):
    monkeypatch.setattr("histotopo.models.boosting.TREES", paper_trees)
    scores = ht.train(ht.open_dataset("demo", magnification="20X")).scores
    assert scores.balanced_accuracy > 0.85 and scores.controls["Colour histogram"]["balanced_accuracy"] < 0.7


STAND_INS = """
import json, sys, numpy as np, timm, torch
from pathlib import Path
from safetensors.torch import save_model
from histotopo.features import networks
from histotopo.features.backbone import Backbone
from histotopo.features.methods import with_backbone
root, mean = Path(sys.argv[1]), [0.7, 0.6, 0.7]
images = np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), np.uint8)
small = dict(embed_dim=24, depth=1, num_heads=2)
swiglu = dict(mlp_layer=timm.layers.SwiGLUPacked, act_layer=torch.nn.SiLU)
keys = set()
for folder, stated, hidden in [
    ("like-uni", {}, dict(init_values=1e-5)),
    ("like-uni", {}, dict(init_values=0.5)),
    ("like-virchow", dict(global_pool="", reg_tokens=4, init_values=0.5), swiglu),
]:
    (here := root / folder).mkdir(exist_ok=True)
    network = timm.create_model("vit_tiny_patch16_224", num_classes=0, **small, **stated, **hidden).eval()
    save_model(network, here / "model.safetensors")
    config = dict(architecture="vit_tiny_patch16_224", num_classes=0, model_args=small | stated)
    config["pretrained_cfg"] = dict(mean=mean, std=[0.2] * 3, num_classes=0)
    (here / "config.json").write_text(json.dumps(config))
    out = network(torch.tensor((images / 255 - mean) / 0.2).float().permute(0, 3, 1, 2)).detach()
    out = torch.cat([out[:, 0], out[:, 5:].mean(1)], -1) if out.ndim == 3 else out
    for given in ((f"local-dir:{here}",), ("vit_tiny_patch16_224", str(here / "model.safetensors"))):
        backbone = with_backbone(Backbone(precision="float32"), *given)
        np.testing.assert_allclose(networks.outputs(backbone, images), out, atol=0.01)
        keys.add(backbone.key)
assert len(keys) == 6
"""


def test_stand_ins_for_pathologys_backbones_load_as_their_cards_say(tmp_path):
    subprocess.run([sys.executable, "-c", STAND_INS, tmp_path], check=True)
