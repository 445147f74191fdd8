"""No score says more than is known."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageFilter

import histotopo as ht
from benchmarks.coverage import simulate
from histotopo.evaluation.classification import Predictions
from histotopo.evaluation.positive import positive_class
from histotopo.evaluation.scores import Votes
from histotopo.evaluation.splits import make_split
from histotopo.features.store import load_features
from histotopo.images.decode import read_image
from histotopo.workspace.registry import Source, add_entry
from tests.samples import run, run_json, save, texture, write_cohort
from tests.test_evaluation import table_of

QUICK = ("--model", "auto", "--preset", "topoc")


def test_a_vote_never_sees_the_labels():
    table = table_of(list("aabbaabb"), list("11112233")).assign(fold=0)
    votes = Votes.of(Predictions(table, np.eye(2)[[0, 0, 1, 1, 0, 0, 0, 0]], ["a", "b"]), "patient", table)
    assert (votes.scored, votes.left_out, votes.estimates["accuracy"]) == (2, 1, 0.5)
    assert votes.estimates.intervals["accuracy"][1] > 0.9


@pytest.mark.parametrize(("patients", "gap"), [(10, 0), (20, 4.2)])
def test_intervals_hold_the_truth(patients, gap):
    for title, (_, missed, widening) in simulate(patients, gap, 0.5, 100).items():
        assert missed <= 0.09 and (gap or widening <= 1.7), title


@pytest.fixture
def copies(tmp_path):
    """Eight flips and turns of each picture, twice over, with one random label and no patient ids."""
    labels = np.random.default_rng(0).permutation(list("ab" * 12))
    for seed, label in enumerate(labels):
        for turn in range(8):
            image = np.rot90(texture(seed, 2)[:: 1 if turn < 4 else -1], turn)
            for suffix in ("png", "jpg"):
                save(tmp_path / "set" / label / f"{seed}_{turn}.{suffix}", image, quality=90)
    return tmp_path / "set"


def test_copies_stay_on_one_side_and_count_once(copies):
    table = load_features(ht.open_dataset(copies), ht.Recipe()).with_copies
    pictures = table["name"].str.extract(r"/(\d+)_")[0]
    for seed in range(5):
        ((train, test),) = make_split(table, seed=seed).folds
        assert not set(pictures[train]) & set(pictures[test])
    for found, name in (
        (run_json("train", copies, *QUICK), "accuracy"),
        (run_json("evaluate", copies), "precision_at_k"),
    ):
        assert found["resampled"] == "8 images"
        assert found["intervals"][name][0] < 0.5 < found["intervals"][name][1]
    assert len(ht.audit(ht.open_dataset(copies)).copies) == 24 * 15


def test_a_given_split_loses_its_training_copies(tmp_path):
    for seed in range(12):
        save(
            tmp_path / "set" / ("train" if seed < 8 else "test") / "ab"[seed % 2] / f"{seed}.png",
            texture(seed, 2),
        )
    save(tmp_path / "set/train/a/flipped.png", texture(8, 2)[::-1])
    assert run_json("evaluate", tmp_path / "set")["left_out"] == {"a training copy of a scored image": 1}


def test_a_copy_under_another_patient_is_no_neighbour(cohort):
    query = cohort / "fine/patient-f0/0.png"
    save(cohort / "fine/patient-f1/copy.png", read_image(query)[::-1])
    for same_patient in (False, True):
        found = ht.find_similar(ht.open_dataset(cohort), query, "topoc", same_patient=same_patient)
        assert found.table["path"].str.endswith("copy.png").any() == same_patient


def test_slides_that_stand_in_are_never_called_patients(tmp_path):
    root = write_cohort(tmp_path / "set")
    for folder in list(root.glob("*/*")):
        folder.rename(folder.with_name(f"slide-{folder.name[-1]}{ord(folder.name[-2])}"))
    for command in (("train", root, *QUICK), ("evaluate", root), ("compare", root, "--preset", "topoc")):
        found = run_json(*command)
        assert (found["split_description"], found["resampled"]) == (
            "slides held out, patients unknown, 5 folds",
            "10 slides",
        )


@pytest.mark.parametrize(
    ("classes", "positive"),
    [
        ("benign/malignant", "malignant"),
        ("01_TUMOR/02_NORMAL", "01_TUMOR"),
        ("non-tumour/tumour", "tumour"),
        ("non-small cell carcinoma/normal", "non-small cell carcinoma"),
        ("non-small cell carcinoma/small cell carcinoma", None),
        ("grade 1/grade 3", None),
        ("melanoma/nevus", None),
        ("benign/normal", None),
        ("1/2", None),
    ],
)
def test_the_positive_class_is_guessed_only_without_doubt(classes, positive):
    for names in (classes.split("/"), classes.split("/")[::-1]):
        assert positive_class(names) == (names.index(positive) if positive else None)


def test_a_sensitivity_names_its_class(cohort):
    unnamed = run_json("train", cohort, *QUICK)
    assert (unnamed["positive"], unnamed["sensitivity"], unnamed["per_class"]["fine"]["sensitivity"]) == (
        None,
        None,
        1,
    )
    assert "Sensitivity for coarse" in run("train", cohort, *QUICK, "--positive", "Coarse")
    with pytest.raises(SystemExit, match="Choose from: coarse, fine"):
        run("train", cohort, "--positive", "tumour")


def test_unfamiliar_images_get_no_class(real, tmp_path):
    tissue = ht.open_dataset(real / "data/kather2016")
    tissue = tissue.without(tissue.table["label"] > "07")
    held_out = tissue.table["patient"].isin(["01", "02", "03"])
    model = ht.train(tissue.without(held_out), "auto", "topoc")
    images, rng = list(map(Image.open, tissue.table["path"][held_out])), np.random.default_rng(0)
    found = model.predict(images)
    assert (found["standing"] == "new").mean() >= 0.95
    saved = [save(tmp_path / f"{n}.jpg", np.asarray(each), quality=90) for n, each in enumerate(images)]
    assert (model.predict(saved)["standing"] == "new").mean() >= 0.95
    for cause, change in {
        "blank": lambda image: rng.normal(240, 1, (150, 150, 3)).astype(np.uint8),
        "nois": lambda image: rng.integers(0, 256, (150, 150, 3), np.uint8),
        "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(6)),
        "enlarged": lambda image: image.resize((600, 600)).crop((200, 200, 350, 350)),
    }.items():
        found = model.predict(list(map(change, images)))
        assert found["label"].isna().mean() >= 0.95 and found["reason"].str.contains(cause).mean() > 0.8, (
            cause
        )


def test_predict_says_what_an_image_is_to_the_run(cohort, tmp_path):
    run("train", cohort, *QUICK, "--name", "r")
    images = [
        cohort / "fine/patient-f0/0.png",
        save(cohort / "fine/patient-f0/later.png", texture(900, 0.7)),
        save(tmp_path / "other.png", texture(901, 0.7)),
        save(
            tmp_path / "flipped.jpg",
            np.asarray(Image.open(cohort / "fine/patient-f0/0.png"))[::-1],
            quality=95,
        ),
        save(tmp_path / "glass.png", np.full((48, 48, 3), 245, np.uint8)),
    ]
    assert [
        (each["standing"], each["label"]) for each in run_json("predict", "r", *images)["predictions"]
    ] == [
        ("held out", "fine"),
        ("patient seen in training", "fine"),
        ("new", "fine"),
        ("seen in training", "fine"),
        ("unfamiliar", None),
    ]
    (forced,) = run_json("predict", "r", images[-1], "--anyway")["predictions"]
    assert forced["label"] and forced["standing"] == "unfamiliar" and "blank" in forced["reason"]


def test_every_result_counts_what_it_left_out(cohort):
    (cohort / "fine/patient-f0/broken.png").write_text("")
    save(cohort / "fine/patient-f0/large.png", texture(99, shape=(60, 60)))
    for command in (("train", *QUICK), ("compare", "--preset", "topoc"), ("evaluate",), ("extract",)):
        found = run_json(command[0], cohort, *command[1:])
        assert found["left_out"] == {"unreadable: empty file": 1} and "Left out: 1 image" in found["notes"][0]
    assert "sizes are mixed" in found["notes"][1]


@pytest.mark.parametrize("colour", [0, 255])
def test_padding_moves_none_of_our_recipes(tmp_path, colour):
    image = texture(0, 2)
    padded = np.pad(
        np.pad(image, ((0, 0), (0, 30), (0, 0)), constant_values=colour), ((7, 0), (0, 0), (0, 0))
    )
    for name in ("robust", "eosin", "topoc"):
        first, second = ht.BettiFeatures(name).transform([image, padded])
        assert (first == second).all() == (name != "topoc")
    save(tmp_path / "set/plain.png", image), save(tmp_path / "set/padded.png", padded)
    assert ht.audit(ht.open_dataset(tmp_path / "set")).padded == ["padded.png"]


def test_two_trainings_cannot_take_one_name(cohort):
    def named(_):
        try:
            return ht.train(ht.open_dataset(cohort), "auto", "topoc", name="one").name
        except ht.InputError as error:
            return str(error)[:29]

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(named, range(2))) == ["Another run is already called", "one"]


def test_adding_a_listed_folder_again_changes_nothing(cohort, tmp_path):
    (table := tmp_path / "t.csv").write_text("file,label\nfine/patient-f0/0.png,x\n")
    first = add_entry(Source(str(cohort), labels=str(table)), "Mine")
    assert add_entry(Source(str(cohort)), "Other") == first


def test_a_report_without_ids_has_none(tmp_path):
    root = shutil.move(write_cohort(tmp_path / "cohort"), tmp_path / "S21-4711")
    names = [path.relative_to(root).as_posix() for path in root.rglob("*.png")]
    (table := tmp_path / "t.csv").write_text(
        "\n".join(["file,label,ward", *(f"{each},{each[0]},Okafor" for each in names)])
    )
    chosen = (root, "--labels", table, "--where", "ward=Okafor")
    run("train", *chosen, *QUICK, "--name", "S21-4711 again")
    run("report", *chosen, "--out", tmp_path / "r.html", "--no-umap")
    head, _, rest = (tmp_path / "r.html").read_text("utf-8").partition("<script>")
    shown = head + rest.partition("<body>")[2]
    assert "filtered by ward" in shown and not any(
        each in shown for each in ("S21-4711", "Okafor", "patient-c")
    )


def test_a_query_that_is_filtered_out_keeps_its_patient(cohort):
    data = ht.open_dataset(cohort).without("fine/patient-f0/0.png")
    assert "patient-f0" not in set(
        ht.find_similar(data, cohort / "fine/patient-f0/0.png", k=99).table["patient"]
    )


def test_no_output_replaces_a_runs_table_or_image(cohort, tmp_path):
    ht.open_dataset(cohort).table[["path", "label", "patient"]].to_csv(
        table := tmp_path / "t.csv", index=False
    )
    run("train", cohort, "--labels", table, *QUICK, "--name", "r")
    image, other = sorted(cohort.rglob("*.png"))[:2]
    for command, out in (("predict", table), ("explain", other)):
        with pytest.raises(SystemExit, match="Cannot write"):
            run(command, "r", image, "--out", out)
