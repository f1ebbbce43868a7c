"""Keeps a reasoning model's thinking, which some servers leave in the reply between tags, out of a streamed text."""

import re
from collections.abc import Iterable, Iterator

WAS_THINKING = "</think>"
"""Passed on as a piece of its own when all the text before it turns out to have been thinking."""

_PAIRS = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}
_TAGS = (*_PAIRS, *_PAIRS.values())
_TAG = re.compile("({})".format("|".join(map(re.escape, _TAGS))))


def without_thinking(pieces: Iterable[str], *, may_start_thinking: bool = False) -> Iterator[str]:
    """The pieces that are not thinking, as soon as that is known.

    Some chat templates write the opening tag into the prompt, so the reply has only the closing one. With
    `may_start_thinking`, text is held back until that tag or the end of the reply.
    """
    held: list[str] = []
    closing_tag, holding, spoke = "", may_start_thinking, False
    for piece in _with_whole_tags(pieces):
        if closing_tag:
            held.append(piece)
            if piece == closing_tag:
                held, closing_tag = [], ""
        elif piece in _PAIRS:
            if text := "".join(held).lstrip():
                spoke = True
                yield text
            held, closing_tag, holding = [piece], _PAIRS[piece], False
        elif piece in _TAGS:
            if spoke:
                yield WAS_THINKING
            held, holding, spoke = [], False, False
        elif holding:
            held.append(piece)
        elif text := piece if spoke else piece.lstrip():
            spoke = True
            yield text
    # A tag that is never closed is a word of the answer, unless the reply began with it.
    if held and (holding or spoke):
        yield "".join(held)


def _with_whole_tags(pieces: Iterable[str]) -> Iterator[str]:
    """The same text, cut so that each tag is one piece."""
    unfinished = ""
    for piece in pieces:
        *finished, last = _TAG.split(unfinished + piece)
        cut = max(last.rfind("<"), last.rfind("["))
        if cut < 0 or not any(tag.startswith(last[cut:]) for tag in _TAGS):
            cut = len(last)
        yield from filter(None, (*finished, last[:cut]))
        unfinished = last[cut:]
    if unfinished:
        yield unfinished
