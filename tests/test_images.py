import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image

from histotopo import BettiFeatures, InputError, betti_curves, extract, open_dataset
from histotopo.images.decode import read_image
from tests.samples import run_json, save, texture

RGB = texture(0, shape=(330, 340))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "CMYK", "L", "P"])
@pytest.mark.parametrize("name", ["a.PNG", "é.tif", "图.bmp", "a.webp"])
def test_lossless_forms_give_one_picture(tmp_path, mode, name):
    image = Image.fromarray(RGB).convert("RGB" if mode == "CMYK" and "tif" not in name else mode)
    image.save(tmp_path / name, lossless=True)
    np.testing.assert_array_equal(read_image(tmp_path / name), image.convert("RGB"))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("gray", [False, True])
def test_16_bits_are_scaled(tmp_path, name, gray):
    pixels = RGB[..., :1] if gray else RGB
    pyvips.Image.new_from_array(
        pixels.astype(np.uint16) * 257, interpretation="grey16" if gray else "rgb16"
    ).write_to_file(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), np.broadcast_to(pixels, RGB.shape))
    pyvips.Image.new_from_array(
        pixels.astype(np.uint16), interpretation="grey16" if gray else "rgb16"
    ).write_to_file(tmp_path / name)
    with pytest.raises(InputError, match=r"under 256.*--bits 8"):
        read_image(tmp_path / name)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_exif_rotation(tmp_path, name):
    exif = Image.Exif()
    exif[274] = 6
    np.testing.assert_array_equal(
        read_image(save(tmp_path / name, np.rot90(RGB), exif=exif, lossless=True)), RGB
    )


def test_transparency_lies_over_white(tmp_path):
    assert read_image(save(tmp_path / "a.png", np.zeros((2, 2, 4), np.uint8))).min() == 255


def test_a_huge_image_is_refused(tmp_path):
    Image.new("1", (15_000, 15_000)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="megapixels"):
        read_image(tmp_path / "a.png")


PLANES, DEEP = np.moveaxis(RGB, 2, 0), RGB.astype(np.uint16)
PAGES = {"photometric": "minisblack", "metadata": {"axes": "CYX"}}


@pytest.mark.parametrize(
    ("name", "pixels", "options"),
    [
        ("a.ome.tif", PLANES, PAGES),
        (
            "a.ome.tif",
            PLANES[::-1],
            PAGES | {"metadata": {"axes": "CYX", "Channel": {"Name": ["Blue", "Green", "Red"]}}},
        ),
        ("a.tif", PLANES, {"imagej": True, "metadata": {"axes": "CYX", "mode": "composite"}}),
        ("a.tif", PLANES, {"photometric": "rgb", "planarconfig": "separate"}),
        ("a.ome.tif", DEEP * 16, {"metadata": {"SignificantBits": 12}}),
        ("a.tif", DEEP * 4, {"extratags": [(281, "H", 1, 1023)]}),
        ("a.tif", DEEP * 257, {"compression": "lzw", "tile": (64, 64), "bigtiff": True}),
    ],
)
def test_tiffs_of_microscopes_give_one_picture(tmp_path, name, pixels, options):
    tifffile.imwrite(tmp_path / name, pixels, **options)
    np.testing.assert_array_equal(read_image(tmp_path / name), RGB)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_white_is_zero(tmp_path, kind):
    gray = RGB[..., 0].astype(kind) * (np.iinfo(kind).max // 255)
    tifffile.imwrite(tmp_path / "a.tif", np.iinfo(kind).max - gray, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif")[..., 1], RGB[..., 0])


def test_an_ome_tiff_of_jpeg_tiles(tmp_path):
    smooth = texture(0, 4, (200, 200))
    tifffile.imwrite(
        tmp_path / "a.ome.tif", smooth, compression="jpeg", tile=(128, 128), bigtiff=True, byteorder=">"
    )
    assert np.abs(read_image(tmp_path / "a.ome.tif") - smooth.astype(int)).mean() < 4


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (np.stack([RGB] * 4), {"metadata": {"axes": "ZYXS"}}, "4 depths"),
        (PLANES[:2], PAGES, "2 channels"),
        (PLANES, {"photometric": "minisblack", "ome": False, "metadata": None}, "3 pages"),
        (
            PLANES,
            PAGES | {"metadata": {"axes": "CYX", "Channel": {"Name": ["DAPI", "CD3", "CK"]}}},
            "DAPI, CD3, CK",
        ),
    ],
)
def test_a_stack_is_refused_by_name(tmp_path, pixels, options, cause):
    tifffile.imwrite(tmp_path / "a.ome.tif", pixels, **options)
    with pytest.raises(InputError, match=rf"a\.ome\.tif: a stack of .*{cause}"):
        read_image(tmp_path / "a.ome.tif")


def test_a_depth_that_is_not_stated_is_asked_for_and_enters_the_cache(tmp_path):
    save(tmp_path / "set" / "a.png", RGB)
    tifffile.imwrite(tmp_path / "set" / "b.tif", DEEP * 16)
    pyvips.Image.new_from_array(DEEP * 16, interpretation="rgb16").write_to_file(tmp_path / "set" / "c.png")
    tifffile.imwrite(tmp_path / "set" / "d.tif", DEEP * 257)
    assert ["--bits 12" in each["reason"] for each in run_json("extract", tmp_path / "set")["skipped"]] == [
        True
    ] * 2
    for bits, distinct in ((12, 1), (14, 2)):
        table = extract(open_dataset(tmp_path / "set", bits=bits)).iloc[:, 4:]
        assert (len(table), len(table.drop_duplicates())) == (4, distinct)


def test_a_file_is_read_as_what_it_is_whatever_its_name(tmp_path):
    path = save(tmp_path / "a.jpg", RGB, format="GIF")
    np.testing.assert_array_equal(read_image(path), Image.open(path).convert("RGB"))


def test_a_mask_is_never_ignored():
    masked = np.ma.masked_greater(RGB[..., 0], 150)
    with pytest.raises(InputError, match="mask"):
        betti_curves(masked)
    assert np.diff(BettiFeatures().transform([masked, masked.data]), axis=0).any()
