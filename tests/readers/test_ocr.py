"""Scans, with the real models. The pages are in English, since a machine may have no Japanese font to draw with."""

import io
import subprocess
import sys

import numpy as np
import pypdfium2
import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from ragpipe.readers import Reader, ReadOptions, limits
from ragpipe.readers.formats import parse
from ragpipe.records import RECOGNISED

ROWS = [("Item", "Price"), ("Desk", "900"), ("Shelf", "700")]


def picture(dpi=150):
    out = io.BytesIO()
    canvas = Canvas(out)
    canvas.drawString(60, 580, "Staff may take paid leave after six months of work.")
    canvas.grid([60, 200, 340], [700, 670, 640, 610])
    for number, row in enumerate(ROWS):
        for x, text in zip((70, 210), row, strict=True):
            canvas.drawString(x, 680 - 30 * number, text)
    canvas.save()
    return pypdfium2.PdfDocument(out.getvalue())[0].render(scale=dpi / 72, grayscale=True).to_pil()


def scan(*pictures):
    out = io.BytesIO()
    pictures[0].save(out, "PDF", save_all=True, append_images=pictures[1:])
    return out.getvalue()


def test_tilted_and_sideways_pages_are_recognised_with_their_tables(files):
    pages = picture().rotate(2, Image.Resampling.BILINEAR, fillcolor=255), picture().rotate(90, expand=True)
    steps = []
    with Reader(lambda *step: steps.append(step)) as reader:
        (document,) = reader.read(files.write("a.pdf", scan(*pages)), ReadOptions())
    assert document.text.count("paid leave after six months") == document.text.count("Item: Shelf | Price: 700") == 2
    assert [(item.location, item.marks) for item in document.sections] == [
        ("page 1", (RECOGNISED,)),
        ("page 2", (RECOGNISED,)),
    ]
    assert steps[-1] == ("recognising a.pdf", 2, 2)


def test_a_page_that_cannot_be_read_is_reported_and_not_raised(files):
    smudged = np.asarray(picture(28).resize((1240, 1754), Image.Resampling.BICUBIC))
    (failure,) = files.read("a.pdf", scan(Image.fromarray(smudged)))
    assert failure.source == "page 1" and "cannot be recognised reliably" in failure.reason


def test_too_many_pages_are_refused_before_any_is_recognised(files, monkeypatch):
    monkeypatch.setattr(limits, "RECOGNISED_PAGES", 1)
    (failure,) = parse(files.write("a.pdf", scan(picture(30), picture(30))), ReadOptions())
    assert failure.source == "page 1-2" and "split the file" in failure.reason


OFFLINE = """
import sys
from pathlib import Path
from ragpipe.readers import ReadOptions
from ragpipe.readers.formats import parse

def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(event)

sys.addaudithook(forbid)
print(next(parse(Path(sys.argv[1]), ReadOptions())).text)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="once is enough, and it loads the models again")
def test_nothing_is_downloaded(files):
    command = [sys.executable, "-c", OFFLINE, files.write("a.pdf", scan(picture()))]
    assert "paid leave" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
