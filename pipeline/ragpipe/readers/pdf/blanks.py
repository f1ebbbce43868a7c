"""The blanks that a form or a model contract leaves to be filled in. They are part of their sentence."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from ragpipe.readers.geometry import Box
from ragpipe.readers.pdf.drawing import Glyph
from ragpipe.readers.pdf.ruling import SNAP, Rule

BLANK = "＿＿"
# In ems.
_SHORTEST, _LONGEST = 0.9, 25
_REACH = 1.1
# A line beside a figure is that of a chart.
_OF_A_FIGURE = re.compile(r"[\d.‐−▲△-]")


def with_blanks(glyphs: list[Glyph], across: Sequence[Rule], down: Sequence[Rule]) -> list[Glyph]:
    """Add a glyph for each underline that has nothing on it and stands in a line of text."""
    across = [rule for rule in across if not _is_border(rule, down)]
    if not across:
        return glyphs
    feet = [glyph.box[3] for glyph in glyphs]
    order = sorted(range(len(glyphs)), key=feet.__getitem__)
    added: dict[float, Glyph] = {}
    for rule in across:
        first, last = (bisect_left(order, y, key=feet.__getitem__) for y in (rule.at - 6, rule.at + 6))
        near = ((index, glyphs[index]) for index in order[first:last])
        line = {n: glyph for n, glyph in near if -0.2 < (rule.at - feet[n]) / glyph.size < 0.3 and not glyph.direction}
        if not line or any(rule.start < glyph.box.middle[0] < rule.end for glyph in line.values()):
            continue
        gaps = {
            index: max(rule.start - glyph.box.right, glyph.box.left - rule.end) / glyph.size
            for index, glyph in line.items()
            if not _OF_A_FIGURE.match(glyph.text)
        }
        index = min(gaps, key=gaps.__getitem__, default=None)
        if index is None or gaps[index] > _REACH:
            continue
        beside = glyphs[index]
        if _SHORTEST < (rule.end - rule.start) / beside.size < _LONGEST:
            box = Box(rule.start, beside.box.top, rule.end, beside.box.bottom)
            added[index + (0.25 if beside.box.left < rule.start else -0.25)] = Glyph(BLANK, box, beside.size)
    return [glyph for _, glyph in sorted([*enumerate(glyphs), *added.items()])] if added else glyphs


def _is_border(rule: Rule, down: Sequence[Rule]) -> bool:
    first, last = (bisect_left(down, (x,)) for x in (rule.start - SNAP, rule.end + SNAP))
    return any(wall.start - SNAP < rule.at < wall.end + SNAP for wall in down[first:last])
