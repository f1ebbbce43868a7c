"""Tokenizes with only those pieces of a Unigram vocabulary that occur in the text.

A vocabulary of 250,000 pieces takes longer to load than the rest of a query from a cold start. Pieces that the text
does not contain cannot be on its best path, so leaving them out gives the same tokens.
"""

import json
import threading
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

SETTINGS, _PIECES, _ENTRIES = "vocabulary.json", "pieces.npy", "entries.npy"


def write_sorted_vocabulary(tokenizer: tokenizers.Tokenizer, folder: Path) -> bool:
    """Store the vocabulary sorted, to be searched in place. False for any tokenizer but a Unigram one."""
    settings = json.loads(tokenizer.to_str())
    model = settings["model"]
    if model["type"] != "Unigram" or model["unk_id"] is None:
        return False
    vocabulary = model["vocab"]
    ids = {piece.encode(): n for n, (piece, _) in enumerate(vocabulary)}
    pieces = sorted(ids)
    np.save(folder / _PIECES, np.array(pieces))
    np.save(folder / _ENTRIES, np.array([(ids[piece], vocabulary[ids[piece]][1]) for piece in pieces], np.float64))
    # An unknown character is scored from the lowest score, and may be spelt in byte pieces.
    always = [model["unk_id"], min(range(len(vocabulary)), key=lambda n: vocabulary[n][1])]
    fallback = bool(model.get("byte_fallback"))
    description = {
        "always": [[n, *vocabulary[n]] for n in dict.fromkeys(always)],
        "byte_fallback": fallback,
        "longest": max(len(piece) for piece, _ in vocabulary),
        "added": [token["content"] for token in settings["added_tokens"]],
        "tokenizer": json.dumps(settings | {"added_tokens": [], "model": model | {"vocab": [["?", 0]], "unk_id": 0}}),
    }
    (folder / SETTINGS).write_text(json.dumps(description), encoding="utf-8")
    return True


class PartialVocabulary:
    """Starts in milliseconds, and is slower for each text than the whole tokenizer. Thread-safe."""

    def __init__(self, folder: Path) -> None:
        self._settings = json.loads((folder / SETTINGS).read_bytes())
        self._pieces = np.load(folder / _PIECES, mmap_mode="r").view(np.ndarray)
        self._entries = np.load(folder / _ENTRIES, mmap_mode="r").view(np.ndarray)
        self._tokenizer: Any = tokenizers.Tokenizer.from_str(self._settings["tokenizer"])
        self._lock = threading.Lock()

    def encode(self, *texts: str) -> tuple[list[int], list[int]] | None:
        """Token ids and type ids. None for text that spells a special token, which needs the whole tokenizer."""
        with self._lock:
            normalizer, splitter = self._tokenizer.normalizer, self._tokenizer.pre_tokenizer
            words = [normalizer.normalize_str(text) for text in texts] if normalizer else list(texts)
            if any(token in text for text in (*texts, *words) for token in self._settings["added"]):
                return None
            if splitter:
                words = [word for text in words for word, _ in splitter.pre_tokenize_str(text)]
            vocabulary = {n: (piece, score) for n, piece, score in self._settings["always"]} | self._occurring(words)
            self._tokenizer.model = tokenizers.models.Unigram(
                [*vocabulary.values()], 0, self._settings["byte_fallback"]
            )
            found = self._tokenizer.encode(*texts)
        ids = list(vocabulary)
        # The template's own tokens, such as <s>, already carry their ids in the whole vocabulary.
        return [
            n if own else ids[n] for n, own in zip(found.ids, found.special_tokens_mask, strict=True)
        ], found.type_ids

    def _occurring(self, words: list[str]) -> dict[int, tuple[str, float]]:
        longest = self._settings["longest"]
        parts = {
            word[start:end].encode()
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(len(word), start + longest) + 1)
        }
        if self._settings["byte_fallback"]:
            parts |= {b"<0x%02X>" % byte for byte in set("".join(words).encode())}
        wanted = np.array(list(parts), self._pieces.dtype)
        rows = np.searchsorted(self._pieces, wanted).clip(max=len(self._pieces) - 1)
        rows = rows[self._pieces[rows] == wanted]
        found = zip(self._pieces[rows].tolist(), self._entries[rows].tolist(), strict=True)
        return {int(n): (piece.decode(), score) for piece, (n, score) in found}
