"""Pictures, alone and in documents, with the real models."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from ragpipe.errors import ReadError
from ragpipe.readers import ReadOptions, limits, session
from ragpipe.readers.embedded import Embedded
from ragpipe.readers.formats import parse
from ragpipe.readers.pdf import ocr
from ragpipe.records import RECOGNISED, Unread

LOGO = Unread("pictures with no text", 1)


def notice(text="Return the key by six", paper=None, ink="black"):
    image = paper or Image.new("RGB", (480, 100), "white")
    ImageDraw.Draw(image).text((20, 30), text, ink, ImageFont.load_default(32))
    return image


def scenery():
    patches = np.random.default_rng(1).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return Image.fromarray(patches).resize((800, 600), Image.Resampling.BICUBIC).filter(ImageFilter.SMOOTH)


def saved(image, kind="PNG", **settings):
    out = io.BytesIO()
    image.save(out, kind, **settings)
    return out.getvalue()


def test_a_fax_has_pages_and_pixels_that_are_not_square(files):
    first, second = (
        notice(text).resize((480, 48)).convert("1", dither=None) for text in ("Deliver on Friday", "Two desks")
    )
    content = saved(first, "TIFF", save_all=True, append_images=[second], dpi=(204, 98), compression="group4")
    document = files.one("fax.tif", content)
    assert [(item.location, item.marks) for item in document.sections] == [(f"page {n}", (RECOGNISED,)) for n in (1, 2)]
    assert document.text == "Deliver on Friday\nTwo desks"
    assert files.read("fax.tif", ocr=False) == [Unread("pictures", 2, needs_ocr=True)]


def turned_by_the_camera():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(notice().rotate(90, expand=True), "JPEG", exif=exif)


def in_uneven_light():
    light = np.add.outer(np.linspace(0, 60, 600), np.linspace(110, 190, 900)).astype(np.uint8)
    return saved(notice(paper=Image.fromarray(light)), "JPEG")


@pytest.mark.parametrize(
    "content",
    [
        turned_by_the_camera,
        in_uneven_light,
        lambda: saved(notice(paper=Image.new("RGBA", (480, 100)))),
        lambda: saved(notice().rotate(180)),
        lambda: saved(Image.fromarray(np.asarray(notice(ink="#444").convert("L")).astype(np.uint16) * 257)),
    ],
    ids=["turned by the camera", "photographed", "transparent", "upside down", "16 bits"],
)
def test_a_picture_is_read_as_it_is_shown(files, content):
    assert files.one("a.png", content()).text == "Return the key by six"


def test_a_photograph_and_a_logo_are_counted_and_give_no_text(files):
    logo = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(logo).ellipse((30, 30, 170, 170), outline="red", width=20)
    assert files.read("a.jpg", saved(scenery(), "JPEG")) == files.read("a.png", saved(logo)) == [LOGO]


def test_a_photograph_gets_one_small_look_and_a_recurring_picture_one_recognition(monkeypatch, tmp_path):
    searched, find_lines = [], ocr.find_lines
    monkeypatch.setattr(ocr, "find_lines", lambda picture: searched.append(picture.shape) or find_lines(picture))
    monkeypatch.setattr(session, "shared_folder", tmp_path)
    for kind in ("PNG", "BMP"):
        embedded = Embedded(ReadOptions())
        assert [block.text for block in embedded.picture(saved(notice(), kind))] == ["Return the key by six"]
        for unread in (scenery(), Image.new("L", (32, 32))):
            assert embedded.picture(saved(unread, kind)) == []
        assert embedded.picture(b"a drawing that Pillow does not know") == []
        assert list(embedded.items()) == [LOGO, Unread("pictures", 1)]
    assert searched == [(100, 480), (384, 512)]


def test_damaged_and_oversized_pictures_are_refused(files, monkeypatch):
    assert "damaged" in files.refusal("a.png", saved(scenery())[:2000])
    assert "damaged" in files.refusal("a.tif", "not a picture")
    assert "pixels" in files.refusal("a.png", saved(Image.new("1", (13_000, 13_000))))
    monkeypatch.setattr(limits, "RECOGNISED_PAGES", 1)
    with pytest.raises(ReadError, match="limit of 1 pages"):
        list(
            parse(files.write("a.tif", saved(notice(), "TIFF", save_all=True, append_images=[notice()])), ReadOptions())
        )
