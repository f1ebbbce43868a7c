"""Stores a model's tokenizer, with the sorted vocabulary that lets a query start without loading all of it."""

from pathlib import Path

from tokenizers import Tokenizer

from ragpipe.models.compile.probes import CHECK
from ragpipe.models.partial_vocabulary import SETTINGS, PartialVocabulary, write_sorted_vocabulary


def write_tokenizer(tokenizer: Tokenizer, out: Path) -> None:
    """The sorted vocabulary is kept only if it gives the same tokens as the whole tokenizer."""
    tokenizer.save(str(out / "tokenizer.json"), pretty=False)
    if not write_sorted_vocabulary(tokenizer, out):
        return
    partial = PartialVocabulary(out)
    for texts in [*CHECK.pairs, (CHECK.long,), (" 𠮷野家\t🙂  ｶﾞｽ ",), ("",)]:
        whole = tokenizer.encode(texts[0], texts[1] if len(texts) > 1 else None)
        if partial.encode(*texts) not in (None, (whole.ids, whole.type_ids)):
            (out / SETTINGS).unlink()
            return
