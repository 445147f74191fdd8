import pytest

from histotopo import InputError, open_dataset
from histotopo.features.extraction import extract
from tests.samples import save, texture


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def column(dataset, name):
    return dataset.table[name].fillna("").tolist()


@pytest.mark.parametrize("folder", ["", "train/benign/", "slides/breast/x/SOB/y/z/", "copy of "])
def test_breakhis_is_read_from_its_names_in_any_folders(tmp_path, folder):
    names = ["SOB_B_A-14-22549AB-40-001.png", "SOB_B_A-14-22549G-100-002.png", "SOB_M_DC-15-572-400-003.png"]
    dataset = open_dataset(touch(tmp_path / "b", [folder + name for name in names]))
    assert column(dataset, "label") == ["benign", "benign", "malignant"]
    assert column(dataset, "patient") == ["22549", "22549", "572"]
    assert dataset.magnifications == ["40X", "100X", "400X"]
    assert dataset.select(400, "subtype").classes == ["ductal carcinoma"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a/1.png", "b/1.JPG"], {"label": ["a", "b"], "patient": ["", ""]}),
        (["1.png", "2.png"], {"label": ["", ""]}),
        (["test/a/1.png", "train/b/1.png", "valid/a/1.png"], {"split": ["test", "train", "val"]}),
        (["p1/a/1.png", "p2/b/1.png"], {"label": ["a", "b"], "patient": ["p1", "p2"]}),
        (["a/007/1.png", "b/012/1.png"], {"label": ["a", "b"], "patient": ["007", "012"]}),
        (["a/40x/1.png", "b/100x/1.png"], {"magnification": ["40X", "100X"]}),
        (["01_TUMOR/1A_CRC-Prim-HE-02_1.tif", "02_STROMA/F_CRC-Prim-HE-10b.tif"], {"patient": ["02", "10"]}),
        (["a/1.png", "a/.1.png", ".git/1.png", "__MACOSX/a/1.png", "b/1.png"], {"label": ["a", "b"]}),
    ],
)
def test_layouts(tmp_path, names, expected):
    dataset = open_dataset(touch(tmp_path / "set", names))
    assert {name: column(dataset, name) for name in expected} == expected
    assert not dataset.skipped


def test_ubc_tiles(tmp_path):
    names = [f"{a}_Images/{b}/1.png" for a in ("Train", "Test") for b in ("CC", "EC", "HGSC", "LGSC", "MC")]
    dataset = open_dataset(touch(tmp_path / "set", names))
    assert (dataset.layout, dataset.counts("split")) == ("UBC-OCEAN tiles", {"test": 5, "train": 5})


def test_ambiguous_levels_are_asked_for(tmp_path):
    root = touch(tmp_path / "set", ["ann/red/1.png", "bob/blue/1.png"])
    with pytest.raises(InputError, match=r"ambiguous.*--levels"):
        open_dataset(root)
    assert column(open_dataset(root, levels="patient/class"), "label") == ["red", "blue"]


def test_bad_files_are_skipped_with_their_reasons(tmp_path):
    root = tmp_path / "set"
    for name, shape in (("small", (48, 48)), ("large", (400, 400))):
        data = save(root / f"{name}.png", texture(0, shape=shape)).read_bytes()
        (root / f"cut-{name}.png").write_bytes(data[: len(data) // 2])
    (root / "text.png").write_text("hello")
    touch(root, ["empty.png", "notes.txt"])
    dataset = extract(open_dataset(root))
    assert column(dataset, "name") == ["large.png", "small.png"]
    assert {name: reason.split()[0] for name, reason in dataset.skipped} == {
        "cut-large.png": "truncated",
        "cut-small.png": "truncated",
        "empty.png": "empty",
        "notes.txt": "not",
        "text.png": "not",
    }


def test_missing_and_empty_folders_say_what_was_expected(tmp_path):
    for path in (tmp_path / "missing", tmp_path):
        with pytest.raises(InputError, match="Expected a folder of PNG"):
            open_dataset(path)


def test_a_link_to_a_parent_folder_ends_there(tmp_path):
    root = touch(tmp_path / "set", ["a/1.png"])
    (root / "a" / "loop").symlink_to(root)
    assert len(open_dataset(root)) == 1


def test_real_sets(real):
    breakhis, kather = (
        open_dataset(real / "data" / name).summary() for name in ("BreaKHis_v1", "kather2016")
    )
    assert (breakhis["images"], len(breakhis["magnifications"])) == (53, 4)
    assert (kather["images"], len(kather["classes"]), kather["patients"]) == (320, 8, 10)
