import shutil
from dataclasses import replace

import numpy as np
import pytest

from histotopo import Recipe, open_dataset
from histotopo.evaluation.splits import make_split
from histotopo.features.given_images import sample_of
from histotopo.features.presets import ROBUST
from histotopo.features.store import Features, load_features
from histotopo.models import boosting
from histotopo.models.predicting import predict
from histotopo.models.run_store import open_run
from histotopo.models.settings import Training
from histotopo.models.trial import Trial
from histotopo.search.evaluate import neighbours, ranking
from histotopo.storage.cache import clear_cache
from tests.samples import run, run_json, save, texture, write_cohort

B0 = "efficientnet_b0.ra_in1k"


@pytest.fixture
def distinct_patients(tmp_path):
    """Each patient has a look of their own, so a model can recognise them."""
    rng = np.random.default_rng(0)
    for patient in range(16):
        grain, tint = rng.uniform(0.6, 3), rng.uniform(0.4, 1, 3)
        for image in range(8):
            save(
                tmp_path / "set" / f"patient-{patient}" / f"{image}.png",
                (texture(patient * 8 + image, grain) * tint).astype(np.uint8),
            )
    return open_dataset(tmp_path / "set")


@pytest.mark.parametrize("model", ["topoc-1", "auto", "search"])
def test_random_labels_score_chance_only_with_patients_held_out(distinct_patients, model, monkeypatch):
    monkeypatch.setattr(boosting, "TREES", 25)
    method = replace(
        ROBUST, learn=True, blocks=(Recipe(("red",), resolution=12), Recipe(("green", "blue"), resolution=12))
    )
    dataset = load_features(distinct_patients, method).dataset
    scores = {"patient": [], "image": []}
    for seed in range(12):
        labels = dict(
            zip(
                dataset.counts("patient"),
                np.random.default_rng(seed).permutation(list("ab" * 8)),
                strict=True,
            )
        )
        features = Features(
            replace(dataset, table=dataset.table.assign(label=dataset.table["patient"].map(labels)))
        )
        for name, found in scores.items():
            split = make_split(features.table, name, seed)
            if model == "search":
                found.append(ranking(features, split, neighbours(features, method, split)).precision(3))
            else:
                found.append(
                    Trial(features, Training(model, method, features=20), split)
                    .held_out()
                    .scores()["balanced_accuracy"]
                )
    assert 0.35 < np.mean(scores["patient"]) < 0.58
    assert np.mean(scores["image"]) > 0.7


def test_a_run_is_repeatable_and_outlives_the_cache(cohort, tmp_path):
    first, second = (run_json("train", cohort, "--features", 50) for _ in range(2))
    assert first["split"] == "patient"
    assert first["balanced_accuracy"] > 0.9
    assert open_run(first["run"]).read("all.ubj") == open_run(second["run"]).read("all.ubj")
    assert {path.suffix for path in open_run(first["run"]).folder.iterdir()} == {".json", ".parquet", ".ubj"}
    clear_cache()
    shutil.rmtree(cohort)
    run("runs", "--rename", first["run"], "mine", "--delete", second["run"])
    (verdict,) = run_json("predict", "mine", save(tmp_path / "new.png", texture(700, 0.7)))["predictions"]
    assert (verdict["label"], verdict["standing"]) == ("fine", "new")
    assert [each["name"] for each in run_json("runs")["runs"]] == ["mine"]


def test_a_datasets_own_images_go_to_the_model_that_did_not_see_them(tmp_path):
    root = write_cohort(tmp_path / "alike", grains=(("a", 1.0), ("b", 1.0), ("c", 1.0)))
    report = run_json("train", root)
    model = open_run(report["run"])
    scored = model.prediction_table()
    verdicts = model.predict([root / name for name in scored["name"]])
    assert report["accuracy"] < 0.7  # a refit on all rows would hide these mistakes
    assert verdicts["label"].tolist() == scored["predicted"].tolist()
    assert set(verdicts["standing"]) == {"held out"}
    by_image = run_json("predict", run_json("train", root, "--split", "image")["run"], root)["predictions"]
    assert sum(each["standing"] == "seen in training" for each in by_image) == 42


def test_contributions_explain_the_prediction(cohort):
    model, image = open_run(run_json("train", cohort)["run"]), sample_of(next(cohort.rglob("*.png")))
    probability = predict(model, [image]).probabilities.max()
    assert model.explain(image).contributions.sum() == pytest.approx(
        np.log(probability / (1 - probability)), abs=0.2
    )


def test_topoc_cnn_trains_repeatably_from_a_file_of_weights(cohort, weights, tmp_path):
    arguments = (
        "train",
        cohort,
        "--model",
        "topoc-cnn",
        "--backbone",
        B0,
        "--weights",
        weights,
        "--split",
        "image",
        "--epochs",
        15,
    )
    first, second = run_json(*arguments), run_json(*arguments)
    assert first["balanced_accuracy"] > 0.9
    assert open_run(first["run"]).read("all.safetensors") == open_run(second["run"]).read("all.safetensors")
    (verdict,) = run_json("predict", first["run"], save(tmp_path / "new.png", texture(700, 2.0)))[
        "predictions"
    ]
    assert verdict["label"] == "coarse"
    assert run_json(*arguments, "--branch", 0)["name"].startswith("Vanilla-CNN")


def test_weights_that_do_not_fit_are_refused(cohort, weights):
    with pytest.raises(SystemExit, match="does not hold the weights of densenet121"):
        run("train", cohort, "--model", "topoc-cnn", "--weights", weights)


@pytest.mark.parametrize("model", ["topoc-1", "topoc-cnn"])
def test_a_gpu_scores_as_the_cpu_does(cohort, weights, model, monkeypatch):
    if boosting.best_device() == "cpu":
        pytest.skip("no CUDA GPU")
    monkeypatch.setattr(boosting, "LEAST_ROWS_FOR_GPU", 0)
    arguments = (
        "train",
        cohort,
        "--model",
        model,
        *(("--backbone", B0, "--weights", weights) * (model == "topoc-cnn")),
    )
    on_gpu = run_json(*arguments)
    monkeypatch.setenv("HISTOTOPO_DEVICE", "cpu")
    monkeypatch.setattr(boosting, "best_device", lambda: "cpu")
    on_cpu = run_json(*arguments)
    assert on_gpu["device"] != on_cpu["device"] == "CPU"
    assert on_gpu["balanced_accuracy"] == pytest.approx(on_cpu["balanced_accuracy"], abs=0.1)


def test_auto_runs_with_and_without_a_backbone(cohort, weights):
    alone = run_json("train", cohort, "--model", "auto", "--backbone", "none")
    blended = run_json("evaluate", cohort, "--preset", "auto", "--backbone", B0, "--weights", weights)
    assert (alone["balanced_accuracy"], "backbone" in alone["weights"], "backbone" in blended["weights"]) == (
        1,
        False,
        True,
    )
    assert sum(blended["weights"].values()) == pytest.approx(1)
    assert blended["precision_at_k"] > 0.9


def test_several_magnifications_need_a_choice(tmp_path):
    for power in ("10x", "40x"):
        write_cohort(tmp_path / "set" / power, 2, 2)
    with pytest.raises(SystemExit, match="Choose 10X, 40X or all"):
        run("train", tmp_path / "set")
    assert set(run_json("evaluate", tmp_path / "set")["per_magnification"]) == {"10X", "40X"}
