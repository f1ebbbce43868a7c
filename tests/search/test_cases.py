"""The ranking cases that come with input files."""

import json

import pytest

from kit import SHARED, needs_shared

CASES = SHARED / "cases"
KINDS = ("wareki", "numbers", "variant-kanji", "small-ke", "symbols-in-names", "phrase", "file-name", "plain-articles")


@needs_shared
@pytest.mark.parametrize("kind", KINDS)
def test_the_right_passage_is_first(new_index, kind):
    cases = [
        case for case in json.loads((CASES / "cases.json").read_bytes()) if case["kind"] == kind and "first" in case
    ]
    assert cases
    for case in cases:
        index = new_index()
        index.ingest([CASES / name for name in case["files"]], model="none")
        hit = index.search(case["query"]).hits[0]
        assert hit.doc_id == case["first"] if case["first"].isascii() else case["first"] in hit.text
