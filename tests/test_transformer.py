"""BettiFeatures as scikit-learn's users meet it."""

import numpy as np
import pytest
from PIL import ExifTags, Image
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from histotopo import BettiFeatures, InputError, open_dataset
from tests.samples import save, texture


def test_a_grid_search_tunes_it(cohort):
    table = open_dataset(cohort).table
    grid = {"bettifeatures__resolution": [2, 20], "bettifeatures__channels": [["green"]]}
    search = GridSearchCV(make_pipeline(BettiFeatures(), KNeighborsClassifier(1)), grid, cv=2)
    best = search.fit(table, table["label"]).best_estimator_[0]
    assert best.transform(open_dataset(cohort)).shape == (40, len(best.get_feature_names_out())) == (40, 40)


def test_an_opened_image_gives_what_its_path_gives(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path, features = (
        save(tmp_path / "turned.jpg", texture(0, shape=(90, 300)), exif=exif),
        BettiFeatures("thir", 4),
    )
    for _ in range(10):
        with Image.open(path) as image:
            assert (features.transform([image] * 8) == features.transform([path])).all()


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "Image 1 .* got None"),
        (texture(0).astype(np.uint16), "under 256"),
        (texture(0) / 255, "as uint8"),
    ],
    ids=["none", "8 bits in 16", "float"],
)
def test_a_bad_image_is_named(image, cause):
    with pytest.raises(InputError, match=cause):
        BettiFeatures().transform([texture(0), image])


def test_a_closed_image_and_a_bad_preset_are_explained(tmp_path):
    with Image.open(save(tmp_path / "a.png")) as image:
        pass
    with pytest.raises(InputError, match="Image 0"):
        BettiFeatures().transform([image])
    with pytest.raises(InputError, match="A recipe is a name"):
        BettiFeatures(None).fit([])
