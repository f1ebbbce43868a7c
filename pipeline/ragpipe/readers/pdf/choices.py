"""Check boxes and circled choices, which say by a drawn mark what the words alone leave open."""

from bisect import bisect_left
from operator import attrgetter

from ragpipe.readers.geometry import Box, around
from ragpipe.readers.office.notation import TICKED, UNTICKED, circled
from ragpipe.readers.pdf.drawing import Drawing, Glyph

_EMPTY_BOXES, _TICKS = frozenset("□☐❑❏◻"), frozenset("✓✔√レﾚ✗✘×")
_PRINTED = _EMPTY_BOXES | frozenset("○◯〇")
_BETWEEN_CHOICES = frozenset("・･/／、,，()（）:：")
_LONGEST_CHOICE = 12
_MOST_MARKS = 500
_top = attrgetter("box.top")


def mark_choices(drawing: Drawing) -> None:
    """Write each box and each circle into the glyphs."""
    glyphs = drawing.glyphs
    signs = [glyph for glyph in glyphs if glyph.text in _PRINTED][:_MOST_MARKS]
    ticks = [around(points) for points in drawing.polylines if len(points) < 6]
    ticks = [tick for tick in ticks if max(tick.width, tick.height) < 30][:_MOST_MARKS]
    typed = [glyph for glyph in glyphs if glyph.text in _TICKS] if signs or drawing.rules else []
    gone: set[int] = set()
    for box, ticked in drawing.boxes + _drawn_boxes(
        drawing, ticks + [glyph.box for glyph in typed if glyph.text in "✓✔"]
    ):
        gone |= {id(glyph) for glyph in signs + typed if box.holds(*glyph.box.middle)}
        level = [glyph for glyph in glyphs if glyph.box.level_with(box) and not glyph.direction]
        like = min(level, key=lambda glyph: abs(glyph.box.left - box.right), default=Glyph("", box, box.height))
        place = like.box._replace(left=box.left, right=box.right)
        glyphs.append(Glyph(TICKED if ticked else UNTICKED, place, like.size))
    rings = drawing.rings[:_MOST_MARKS]
    by_top = _ByTop(glyphs if signs or rings else [])
    for sign in signs:
        if sign.text in _EMPTY_BOXES:
            over = [glyph for glyph in typed if sign.box.holds(*glyph.box.middle)]
            if over or any(_is_tick_of(tick, sign.box) for tick in ticks):
                sign.text = TICKED
                gone.update(map(id, over))
        else:
            level = [glyph for glyph in by_top.within(sign.box) if glyph is not sign]
            if _is_overprinted(sign, level) and _circle(sign.box, level):
                gone.add(id(sign))
    drawing.glyphs = [glyph for glyph in glyphs if id(glyph) not in gone] if gone else glyphs
    for ring in rings:
        _circle(ring, [glyph for glyph in by_top.within(ring) if id(glyph) not in gone])


class _ByTop:
    def __init__(self, glyphs: list[Glyph]) -> None:
        self._glyphs = sorted(glyphs, key=_top)

    def within(self, box: Box) -> list[Glyph]:
        """The glyphs at the height of a box, and not much larger."""
        first, last = (bisect_left(self._glyphs, y, key=_top) for y in (box.top - box.height, box.bottom))
        return self._glyphs[first:last]


def _is_overprinted(sign: Glyph, level: list[Glyph]) -> bool:
    """Whether a letter stands in a typed circle."""
    box = sign.box.grown(-sign.size / 4)
    return any(box.holds(*glyph.box.middle) and glyph.text.isalnum() and glyph.text != "〇" for glyph in level)


def _is_tick_of(tick: Box, box: Box) -> bool:
    return box.holds(*tick.middle) and 0.3 * box.width < tick.width < 2 * box.width


def _drawn_boxes(drawing: Drawing, ticks: list[Box]) -> list[tuple[Box, bool]]:
    """Small squares before a word, on a page where one has a tick. Without any they may be a legend's, or bullets."""
    if not ticks:
        return []
    sides = [rule for rule in drawing.rules if 5 < max(rule.width, rule.height) < 20][: 4 * _MOST_MARKS]
    upright = [side for side in sides if side.height > side.width]
    heights = sorted(wall.top for wall in upright)
    squares: list[Box] = []
    for top in (side for side in sides if side.width > side.height):
        if bisect_left(heights, top.top - 1.5) == bisect_left(heights, top.top + 1.5):
            continue
        square = Box(top.left, top.top, top.right, top.top + top.width)
        walls = [wall for wall in upright if abs(wall.top - top.top) < 1.5 and abs(wall.height - top.width) < 2]
        closed = all(any(abs(wall.middle[0] - x) < 1.5 for wall in walls) for x in (top.left, top.right))
        if closed and not any(square.grown(-1).overlaps(other) for other in squares):
            squares.append(square)
    ticked = [square for square in squares if any(_is_tick_of(tick, square) for tick in ticks)]
    boxes, by_top = [], _ByTop(drawing.glyphs if ticked else [])
    for square in squares if ticked else ():
        after = square._replace(left=square.right, right=square.right + 1.5 * square.width)
        y = square.middle[1]
        words = [glyph for glyph in by_top.within(square) if glyph.box[1] < y < glyph.box[3] and glyph.text.isalnum()]
        if any(after.overlaps(g.box) for g in words) and not any(square.holds(*g.box.middle) for g in words):
            boxes.append((square, square in ticked))
    return boxes if any(is_ticked for _, is_ticked in boxes) else []


def _circle(ring: Box, glyphs: list[Glyph]) -> bool:
    """Mark the word in a ring, if it stands among other choices. An oval in a diagram stands by itself."""
    if not 3 < ring.height <= 45:
        return False
    level = sorted((g for g in glyphs if ring.top < g.box.middle[1] < ring.bottom), key=lambda glyph: glyph.box.left)
    inside = [glyph for glyph in level if ring.left < glyph.box.middle[0] < ring.right]
    word = [glyph for glyph in inside if glyph.text not in _BETWEEN_CHOICES]
    if not word or len(word) > _LONGEST_CHOICE or not all(glyph.box.level_with(word[0].box) for glyph in word):
        return False
    size, box = word[0].size, around(glyph.box for glyph in word)
    others = [glyph for glyph in level if glyph not in inside or glyph.text in _BETWEEN_CHOICES]
    gaps = (
        max(glyph.box.left - box.right, box.left - glyph.box.right) for glyph in others if glyph.box.level_with(box)
    )
    if min(gaps, default=99 * size) > 3 * size or ring.height > 2.6 * size or ring.width > box.width + 3 * size:
        return False
    # A letter's outline and a chart's point are rings too, but lie on a word and not around it.
    touching = any(g.text.isascii() and g.text.isalnum() and g.box.grown(size / 8).overlaps(box) for g in others)
    if ring.height < 0.9 * size or ring.width < 0.7 * box.width or (touching and word[0].text.isascii()):
        return False
    opening, closing = circled("\0").split("\0")
    word[0].text = opening + word[0].text
    word[-1].text += closing
    return True
