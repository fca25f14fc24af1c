"""A picture is sent with every pixel, and with nothing that its file says about it."""

import io
import random

import pytest
from PIL import Image, ImageCms, PngImagePlugin

from lineage_dagster.files.picture_metadata import without_metadata
from tests.support.documents import PLACE, located_photo, picture

pytestmark = pytest.mark.quick

FORMATS = ["JPEG", "PNG", "WEBP", "GIF"]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def pixels(data):
    return Image.open(io.BytesIO(data)).convert("RGBA").tobytes()


def noise(mode, form, **options):
    size = (90, 70)
    image = Image.frombytes(mode, size, random.Random(1).randbytes(size[0] * size[1] * len(mode)))
    image.save(data := io.BytesIO(), form, **options)
    return data.getvalue()


def png_with_texts():
    texts = PngImagePlugin.PngInfo()
    texts.add_text("Location", PLACE.decode())
    texts.add_itxt("XML:com.adobe.xmp", PLACE.decode())
    texts.add(b"prVt", PLACE, after_idat=True)
    return picture(pnginfo=texts)


def jpeg_with_a_segment_after_its_scan():
    return picture(form="JPEG")[:-2] + b"\xff\xed" + (len(PLACE) + 2).to_bytes(2) + PLACE + b"\xff\xd9"


def gif_with_xmp():
    ramp = b"\x01" + bytes(range(255, -1, -1)) + b"\0"  # XMP is not cut into blocks, and ends with this
    return picture(form="GIF")[:-1] + b"!\xff\x0bXMP DataXMP" + PLACE + ramp + b";"


MARKED = {
    **{form: located_photo(form) for form in FORMATS},
    **{f"{form} with a tail": picture(form=form) + PLACE for form in FORMATS},
    "previews": located_photo("MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))]),
    "progressive": located_photo("JPEG", progressive=True),
    "PNG texts": png_with_texts(),
    "late segment": jpeg_with_a_segment_after_its_scan(),
    "GIF with XMP": gif_with_xmp(),
}


@pytest.mark.parametrize("name", MARKED)
def test_the_place_goes_and_the_pixels_stay(name):
    sent = without_metadata(MARKED[name])
    assert PLACE in MARKED[name] and PLACE not in sent
    assert pixels(sent) == pixels(MARKED[name]) and not Image.open(io.BytesIO(sent)).getexif()


@pytest.mark.parametrize(
    ("mode", "form", "options"),
    [
        ("RGB", "JPEG", {"icc_profile": PROFILE, "restart_marker_blocks": 1}),
        ("CMYK", "JPEG", {"progressive": True}),
        ("RGBA", "PNG", {"icc_profile": PROFILE}),
        ("L", "PNG", {"transparency": 7}),
        ("RGBA", "WEBP", {"icc_profile": PROFILE}),
        ("RGB", "WEBP", {"lossless": True}),
        ("L", "GIF", {"transparency": 7, "loop": 0, "include_color_table": True}),
    ],
)
def test_a_picture_with_no_metadata_keeps_every_byte(mode, form, options):
    data = noise(mode, form, **options)
    assert without_metadata(data) == data


@pytest.mark.parametrize("form", FORMATS)
def test_a_file_that_is_cut_short_anywhere_still_loses_its_place(form):
    data = located_photo(form)
    assert all(PLACE not in without_metadata(data[:length]) for length in range(len(data)))
