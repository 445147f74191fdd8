import re

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from histotopo import find_similar, open_dataset
from histotopo.search.curve_agreement import agreement_in_words
from histotopo.search.nearest import nearest
from histotopo.search.nearest_to_each import nearest_to_each
from tests.samples import run, run_json, save, texture


def test_nearest_is_exact_on_large_close_counts():
    rng = np.random.default_rng(0)
    vectors = (20_000 + rng.integers(0, 4, (15_000, 600))).astype(np.float32)
    exact = np.linalg.norm(vectors.astype(float) - vectors[7], axis=1)
    eligible = rng.random(len(vectors)) < 0.5
    rows, distances = nearest(vectors, vectors[7], 10, eligible)
    assert rows.tolist() == np.argsort(np.where(eligible, exact, np.inf), kind="stable")[:10].tolist()
    np.testing.assert_allclose(distances, exact[rows])


def test_the_querys_patient_is_left_out_unless_asked_for(cohort):
    query = cohort / "fine" / "patient-f0" / "0.png"
    others = run_json("search", cohort, query, "-k", 99)["results"]
    everyone = run_json("search", cohort, query, "-k", 99, "--same-patient")["results"]
    assert (len(others), len(everyone)) == (36, 39)
    assert {result["label"] for result in others[:5]} == {"fine"}


def test_a_copy_of_an_image_is_still_that_patients(cohort, tmp_path):
    copy = tmp_path / "copy.png"
    copy.write_bytes((cohort / "fine" / "patient-f0" / "0.png").read_bytes())
    assert run_json("search", cohort, copy)["patient_left_out"] == "patient-f0"
    assert run_json("search", cohort, save(tmp_path / "new.png", texture(500, 2.0)))["vote"] == "coarse"


def test_a_query_that_is_like_nothing_gets_a_warning(cohort, tmp_path, capsys):
    for grain, warned in ((0.7, False), (0.1, True)):
        run("search", cohort, save(tmp_path / "query.png", texture(900, grain)), "--preset", "topoc")
        assert ("No image is close" in capsys.readouterr().err) == warned


def test_likeness_says_where_two_images_differ():
    left = np.ones((2, 256))
    right = left.copy()
    right[1, 100] = 65
    words = agreement_in_words(left, right, np.full((3, 2, 256), 4))
    assert re.findall(r"\d+", words) == ["100", "80", "25", "25", "100"]
    assert words.endswith("the right one has more holes for its area.")


def test_a_query_of_another_magnification_gets_a_warning(tmp_path, capsys):
    for seed, name in enumerate(["1-40-001", "2-40-001", "3-100-001", "4-100-001"]):
        query = save(tmp_path / "set" / f"SOB_B_A-14-{name}.png", texture(seed))
    for power, warned in ((100, False), (40, True)):
        run("search", tmp_path / "set", query, "--magnification", power)
        assert ("The query is at 100X" in capsys.readouterr().err) == warned


@pytest.mark.parametrize(("count", "width"), [(7, 3), (300, 40), (2300, 30)])
def test_bounds_never_rule_out_a_true_neighbour(count, width):
    rng = np.random.default_rng(count)
    # Large counts that differ little, with ties: float32 alone would order them wrongly.
    vectors = (
        (
            30_000 * rng.integers(3, size=(count, 1))
            + rng.normal(0, 9, (count, width)) * 0.7 ** np.arange(width)
        )
        .round()
        .astype(np.float32)
    )
    allowed, k = rng.random((count, count)) < 0.7, 9
    distances = np.where(allowed, cdist(vectors, vectors, "sqeuclidean"), np.inf)
    order = np.argsort(distances, kind="stable")[:, :k]
    expected = np.where(np.take_along_axis(distances, order, 1) < np.inf, order, -1)
    np.testing.assert_array_equal(
        nearest_to_each(vectors, vectors, k, lambda *rows: allowed[np.ix_(*rows)])[:, :count], expected
    )


def test_a_query_of_another_size_is_warned_of_where_the_recipe_squeezes_it(cohort):
    data, wide = open_dataset(cohort), texture(900, 2.0, (48, 150))
    assert ["another size" in find_similar(data, wide, each).warning for each in ("thir", "topoc")] == [
        True,
        False,
    ]
