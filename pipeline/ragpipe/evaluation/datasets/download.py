"""Public data sets that `eval` knows by name: fetched from their publisher once, checked, and cached."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ragpipe.errors import RagpipeError
from ragpipe.models.cache import cache_root

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Publication:
    """A SQuAD-format file at a fixed address."""

    url: str
    sha256: str
    credit: str


PUBLISHED = {
    "jsquad": Publication(
        "https://raw.githubusercontent.com/yahoojapan/JGLUE/6f071c09316baae89c3d083a90985b4b1cb9968c"
        "/datasets/jsquad-v1.3/valid-v1.3.json",
        "fb0a57a35281ff03bbe7f0e878cff5b577985fbe6fcb242e7e8ddb63d1c0ab11",
        "JSQuAD v1.3 from JGLUE (Kurihara, Kawahara and Shibata, 2022), with text by Japanese Wikipedia contributors. "
        "CC BY-SA 4.0.",
    )
}


def fetch(name: str) -> Path:
    """The cached copy of a published set, downloaded first if it is absent or damaged."""
    publication = PUBLISHED[name]
    path = cache_root() / "datasets" / f"{name}.json"
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == publication.sha256:
        return path
    remedy = f"Download {publication.url} another way, and give that file in place of {name}."
    data = _get(publication.url, f"{name} could not be downloaded", remedy)
    if hashlib.sha256(data).hexdigest() != publication.sha256:
        raise RagpipeError(f"The download of {name} has the wrong checksum; a proxy may have answered. {remedy}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            partial.write(data)
        Path(partial.name).replace(path)
    except OSError as error:
        raise RagpipeError(f"{path} cannot be written: {error.strerror}. Point RAGPIPE_CACHE elsewhere.") from error
    return path


def _get(url: str, failure: str, remedy: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            return bytes(response.read())
    except (OSError, HTTPException) as error:
        raise RagpipeError(f"{failure}: {error}. {remedy}") from error
