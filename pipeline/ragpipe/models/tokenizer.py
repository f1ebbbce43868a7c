"""A prepared model's tokenizer, which loads its whole vocabulary only when that pays."""

import threading
from pathlib import Path
from typing import Any

import tokenizers

from ragpipe.models.cache import Task
from ragpipe.models.partial_vocabulary import SETTINGS, PartialVocabulary
from ragpipe.models.windows import Window

_PARTIAL_CHARACTERS = 20_000
"""Partial vocabularies for this much text cost about as much as loading a whole vocabulary."""
_QUERY_CHARACTERS = 200


def read_tokenizer(file: Path, *, lower_case: bool) -> tokenizers.Tokenizer:
    """A model's own tokenizer.json, set never to cut or pad a text."""
    tokenizer = tokenizers.Tokenizer.from_file(str(file))
    if lower_case:
        steps = [tokenizers.normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])]
        tokenizer.normalizer = tokenizers.normalizers.Sequence(steps)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


class Tokenizer:
    """Thread-safe."""

    def __init__(self, folder: Path, task: Task) -> None:
        self._file = folder / "tokenizer.json"
        self._task = task
        self._partial = PartialVocabulary(folder) if (folder / SETTINGS).exists() else None
        self._allowance = _PARTIAL_CHARACTERS
        self._whole: Any = None
        self._loading = threading.Lock()

    def tokenize(self, head: str, text: str, *, query: bool = False) -> Window:
        """Short queries never load the whole vocabulary, so that none of them stalls."""
        parts = (head + text,) if self._task == "embed" else (head, text)
        if self._whole is None:
            free = query and len(text) <= _QUERY_CHARACTERS
            self._allowance -= 0 if free else len(head) + len(text)
            if self._partial and self._allowance > 0 and (found := self._partial.encode(*parts)):
                return Window(head, text, *found)
            with self._loading:
                if self._whole is None:
                    self._whole = tokenizers.Tokenizer.from_file(str(self._file))
        encoding = self._whole.encode(*parts)
        return Window(head, text, encoding.ids, encoding.type_ids)
