"""How well and how fast scans are recognised, on pages whose text is known.

    python benchmarks/ocr.py FILE.pdf:PAGE... [--kinds clean,tilted]

Each page is turned into the scans of KINDS. Its own text layer, as ragpipe reads it, is the reference. "errors" is the
share of its characters that are wrong, missing or out of place, apart from white space and width.
"""

import argparse
import json
import tempfile
import time
import unicodedata
from collections.abc import Callable
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import pypdfium2
from PIL import Image

from ragpipe.readers import ReadOptions
from ragpipe.readers.formats import parse
from ragpipe.records import Document


def worn(picture: Image.Image) -> Image.Image:
    tilted = np.asarray(picture.rotate(1.5, Image.Resampling.BILINEAR, fillcolor=255), dtype=float)
    return Image.fromarray(
        (tilted * 0.85 + np.random.default_rng(0).normal(15, 10, tilted.shape)).clip(0, 255).astype("uint8")
    )


KINDS: dict[str, tuple[int, Callable[[Image.Image], Image.Image]]] = {
    "clean": (200, lambda picture: picture),
    "tilted": (150, worn),
    "sideways": (200, lambda picture: picture.rotate(90, expand=True)),
    "fax": (100, lambda picture: picture.point(lambda shade: 255 * (shade > 170))),
    "blurred": (45, lambda picture: picture),
}


def text_of(path: Path, *, ocr: bool) -> str:
    texts = (item.text for item in parse(path, ReadOptions(ocr=ocr)) if isinstance(item, Document))
    return "".join(unicodedata.normalize("NFKC", "".join(texts)).replace("|", "").split())


def measure(name: str, kind: str, scratch: Path) -> dict[str, object]:
    path, _, number = name.rpartition(":")
    original = pypdfium2.PdfDocument.new()
    original.import_pages(pypdfium2.PdfDocument(path), number)
    original.save(scratch / "original.pdf")
    dpi, spoil = KINDS[kind]
    spoil(original[0].render(scale=dpi / 72, grayscale=True).to_pil()).save(scratch / "scan.pdf", resolution=dpi)
    expected, started = text_of(scratch / "original.pdf", ocr=False), time.process_time()
    found = text_of(scratch / "scan.pdf", ocr=True)
    seconds = round(time.process_time() - started, 1)
    changes = SequenceMatcher(None, expected, found, autojunk=False).get_opcodes()
    wrong = sum(max(b - a, d - c) for change, a, b, c, d in changes if change != "equal")
    errors = round(wrong / len(expected), 3) if found else "reported as unreadable"
    return {"page": Path(name).name, "kind": kind, "characters": len(expected), "errors": errors, "cpu": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="+", metavar="FILE.pdf:PAGE")
    parser.add_argument("--kinds", default=",".join(KINDS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.pages:
            for kind in arguments.kinds.split(","):
                print(json.dumps(measure(name, kind, Path(scratch)), ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
