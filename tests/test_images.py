import numpy as np
import pytest
import pyvips
from PIL import Image

from histotopo import InputError
from histotopo.images.decode import read_image
from tests.samples import save, texture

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
    with pytest.raises(InputError, match="under 256"):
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
