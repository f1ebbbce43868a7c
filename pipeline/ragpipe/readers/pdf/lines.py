"""Glyphs as lines of text, without their ruby."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise, takewhile

from ragpipe.readers.geometry import ACROSS, DOWN, Box, around
from ragpipe.readers.office.notation import lowered, raised
from ragpipe.readers.pdf.drawing import ASCENT, Glyph
from ragpipe.readers.wrapping import LETTERS, UNSPACED

# Distances are in ems.
CELL_GAP = 1.2
"""Text that stands further apart on a line belongs to two cells or columns."""
# The gap that counts as a space, by how many of its two sides are Japanese, which is spread out to fill a line.
_SPACE = (0.14, 0.45, 0.8)
_SCRIPT, _RAISED, _LONGEST_SCRIPT = 0.87, 0.22, 8
"""A superscript is smaller than this, stands higher than that, and has at most so many glyphs."""
_WIDEST_SPREAD = 4.5
_WIDEST_BLANK = 12
# A unit in mid-sentence, after spaces that were left for its figure: 毎月 … 日に支払う.
_AFTER_BLANK = re.compile(
    r"(?:[円日年月時分歳名人回割％%]|[かヶカ箇]月|[時週日年]間)(?:[をにのとはが、。]|まで|から|以[上下内])"
)
_FIGURE_END, _FIGURE_START = frozenset("0123456789%)"), frozenset("0123456789△▲−$")
_MARK_THEN_FIGURE = re.compile(r"※ ?[０-９]+(?=[0-9])")
_IN_A_FIGURE = re.compile(r"(?!.*\.\.)[\d,.]{3,}%?")
_REFERENCES = re.compile(r"(?:\d+[), ]+)+\d*")
_READING = re.compile(r"[ぁ-ゖァ-ヺー・\s]+")
_KANJI = re.compile("[々〆ヶ㐀-鿿\uf900-\ufaff\U00020000-\U0003ffff]")
_FIRST_LETTER = re.compile(rf"[\d\W]{{0,5}}[{LETTERS}]")
_LAST_LETTER = re.compile(f"[{LETTERS}][)）】＞>]?")
_ITEM_NUMBER = re.compile(r"\d{1,2}(?:\.\d)?|[ア-ン一二三四五六七八九十]")
_MARKER = re.compile(
    r"[・⚫◼●○〇◎■□◆◇▼▶►➢➤➡⇒✓★☆•‣▪❖◉✔☐☑☒①-⑳]|[※＊注] ?\d{0,2}|[(（](?:\d{1,2}|[ア-ンa-z注]\d?)[)）]|\d{1,2}[.．)）]"
    r"|【?第 ?[\d一二三四五六七八九十百 ]+[編章節款条](?:の[\d一二三四五六七八九十]+)*"
)


@dataclass(slots=True, eq=False)
class Line:
    text: str
    box: Box
    """As `Box.turned` gives it for the line's direction."""
    size: float
    direction: int = ACROSS
    bold: bool = False
    drawn: int = 0
    """Its place in the order of drawing."""
    face: str = ""
    """The font of its last Japanese letter, or of its last glyph."""
    parts: tuple["Line", ...] = ()
    """The pieces that it was joined from, which in a table may be cells of their own."""

    @property
    def place(self) -> Box:
        """Its box on the page."""
        return self.box.turned(-self.direction)


def lines_of(glyphs: Sequence[Glyph], *, may_run_down: bool = True) -> list[Line]:
    """The lines, whatever the order in which their pieces were drawn."""
    pieces = [_line(run, direction, number) for number, (run, direction) in enumerate(_runs(glyphs, may_run_down))]
    if len(pieces) < 2:
        return pieces
    upright = sum(len(piece.text) * ((piece.direction == ACROSS) - (piece.direction == DOWN)) for piece in pieces)
    if upright < 0:
        # In vertical writing, a lone letter or an upright number is a part of its column.
        for piece in pieces:
            if piece.direction == ACROSS and piece.box.width < 1.3 * piece.size:
                piece.direction, piece.box = DOWN, piece.box.turned(DOWN)
    lines: list[Line] = []
    for direction in sorted({piece.direction for piece in pieces}):
        same = _without_ruby([piece for piece in pieces if piece.direction == direction])
        lines += (line for row in rows_of_lines(same) for line in _joined(row))
    for number, line in enumerate(sorted(lines, key=lambda line: line.drawn)):
        line.drawn = number
    return lines


def as_one(lines: Sequence[Line], between: str = " ") -> Line:
    """Lines that stand side by side."""
    longest = max(lines, key=lambda line: len(line.text))
    box = longest.box._replace(left=lines[0].box.left, right=lines[-1].box.right)
    parts = tuple(part for line in lines for part in line.parts or [line])
    return replace(longest, text=between.join(line.text for line in lines), box=box, parts=parts)


def rows_of_lines(lines: Sequence[Line]) -> list[list[Line]]:
    """Those that are level with each other, from the top and then from the left."""
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.box.top + line.box.bottom):
        if rows and line.box.level_with(rows[-1][0].box) and line.box.level_with(rows[-1][-1].box):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.box.left) for row in rows]


def _runs(glyphs: Sequence[Glyph], may_run_down: bool) -> Iterator[tuple[list[Glyph], int]]:
    """Glyphs that were drawn one after another along a line, and the line's direction."""
    run: list[Glyph] = []
    direction = ACROSS
    for index, glyph in enumerate(glyphs):
        if run:
            last, is_second = run[-1], len(run) == 1
            here, there = last.box, glyph.box
            # Nearly each glyph starts where the one before it ends.
            follows = here[1] == there[1] and here[0] < here[2] - 0.5 < there[0] < here[2] + 0.2 * last.size
            if follows and not (direction or is_second or last.text == glyph.text):
                run.append(glyph)
                continue
            if is_second and direction == ACROSS and may_run_down and _is_under(last, glyph):
                direction = DOWN
            if direction:
                here, there = here.turned(direction), there.turned(direction)
            size = last.size if last.size > glyph.size else glyph.size
            # PDFium sorts what starts at one height from left to right, the columns of vertical writing too.
            new_column = is_second and not direction and index + 1 < len(glyphs) and _is_under(glyph, glyphs[index + 1])
            level = here[1] == there[1] or here.level_with(there)
            # Two figures may be of two cells, however close they stand.
            reach = 0.25 if last.text in _FIGURE_END and glyph.text in _FIGURE_START else 0.7
            if level and here[0] - size / 4 < there[0] < here[2] + reach * size and not new_column:
                # Bold is often faked by drawing a glyph again, a hair aside.
                if glyph.text != last.text or abs(there[0] - here[0]) > (here[2] - here[0]) / 4 or here == there:
                    run.append(glyph)
                continue
            yield run, direction
        run, direction = [glyph], glyph.direction
    if run:
        yield run, direction


def _is_under(last: Glyph, glyph: Glyph) -> bool:
    """Two glyphs one above the other are two lines, unless they are Japanese and nearly touch."""
    if not 0.45 < (glyph.box.top - last.box.top) / last.size < 1.16:
        return False
    aligned = abs(glyph.box.left - last.box.left) < 0.3 * last.size and abs(glyph.size - last.size) < 0.2 * last.size
    return aligned and _is_japanese(last.text) and _is_japanese(glyph.text)


@lru_cache(maxsize=16384)
def _is_japanese(character: str) -> bool:
    return bool(UNSPACED.match(character))


def _space(before: str, after: str, gap: float, resized: bool) -> str:
    # A footnote's number must not become one more digit of the figure before it.
    if resized and before.isdigit() and after.isdigit():
        return " "
    return " " if gap > _SPACE[_is_japanese(before) + _is_japanese(after)] else ""


def _line(run: list[Glyph], direction: int, drawn: int) -> Line:
    boxes = [glyph.box.turned(direction) for glyph in run] if direction else [glyph.box for glyph in run]
    # A symbol font has its bullets among the private characters.
    parts = ["•" if "\uf000" <= run[0].text <= "\uf0ff" else run[0].text]
    skipped = 0
    for index, (last, glyph, here, there) in enumerate(zip(run, run[1:], boxes, boxes[1:], strict=False), 1):
        if skipped:
            skipped -= 1
            continue
        gap = (there[0] - here[2]) / last.size
        if glyph.size < _SCRIPT * last.size and not direction and (script := _script(last, run[index:])):
            parts.append(script[0])
            skipped = script[1] - 1
            continue
        if gap > _SPACE[0] or glyph.size != last.size:
            typed = glyph.spaced and gap > _SPACE[0]
            if gap < 0.3 and not glyph.spaced and _is_one_figure(run, index):
                gap = 0
            resized = abs(glyph.size / last.size - 1) > 0.15
            parts.append(" " if typed else _space(last.text[-1], glyph.text[0], gap, resized))
        elif glyph.spaced and (gap > 0.05 or (last.text + glyph.text).isascii()):
            parts.append(" ")
        parts.append(glyph.text)
    face = next((glyph.face for glyph in reversed(run) if glyph.text > "ぁ" and glyph.text.isalpha()), run[-1].face)
    sizes = [glyph.size for glyph in run]
    usual = sorted(range(len(run)), key=sizes.__getitem__)[len(run) // 2]
    box = Box(boxes[0].left, boxes[usual].top, boxes[-1].right, boxes[usual].bottom)
    if direction and box.height < 0.8 * run[usual].size:
        box = around(boxes)
    text = "".join(parts).replace("  ", " ").rstrip()
    return Line(
        _MARK_THEN_FIGURE.sub(r"\g<0> ", text) if "※" in text else text,
        box,
        run[usual].size,
        direction,
        run[0].bold and run[-1].bold,
        drawn,
        face,
    )


def _is_one_figure(run: Sequence[Glyph], index: int) -> bool:
    """Whether a small gap before a glyph is inside a figure: after a narrow comma, or among digits that are spread."""
    near = run[max(0, index - 2) : index + 2]
    if not _IN_A_FIGURE.fullmatch("".join(glyph.text for glyph in near)):
        return False
    is_spread = all(b.box.left - a.box.right > 0.05 * a.size for a, b in pairwise(near))
    return run[index - 1].text in ",." or (is_spread and any(glyph.text in ",." for glyph in run))


def _script(base: Glyph, following: Sequence[Glyph]) -> tuple[str, int] | None:
    """The superscript or subscript that follows a glyph, as text, and the number of its glyphs."""
    first = following[0]
    small = list(takewhile(lambda glyph: abs(glyph.box.bottom - first.box.bottom) < 0.1 * first.size, following))
    text = "".join(glyph.text for glyph in small)
    rise = _rise(base.box, first.box)
    if len(small) > _LONGEST_SCRIPT or first.box.left - base.box.right > 0.35 * base.size or not _is_script(text):
        return None
    if rise > _RAISED:
        joins = len(following) > len(small) and (text[-1] + following[len(small)].text).isdigit()
        return _raised(text) + " " * joins, len(small)
    return (lowered(text, base.text), len(small)) if rise < -0.1 and text.isdecimal() else None


def _raised(text: str) -> str:
    if _REFERENCES.fullmatch(text):
        return re.sub(r"\d+", lambda number: raised(number[0]), text).replace(")", "⁾")
    return raised(text).rstrip()


def _rise(base: Box, small: Box) -> float:
    """How far one baseline is above another, in ems of the lower."""
    return (base.top + ASCENT * base.height - small.top - ASCENT * small.height) / base.height


def _is_script(text: str) -> bool:
    """Small kana and kanji that stand high are a remark or a unit, and read as they are."""
    return text[0] in "注※" or not any(character.isalpha() and _is_japanese(character) for character in text)


def _without_ruby(pieces: list[Line]) -> list[Line]:
    readings = [piece for piece in pieces if _READING.fullmatch(piece.text)]
    if not readings:
        return pieces
    bases = sorted((piece for piece in pieces if _KANJI.search(piece.text)), key=lambda piece: piece.box.top)
    tops = [base.box.top for base in bases]
    ruby = {
        small
        for small in readings
        for base in bases[bisect_left(tops, small.box.top) : bisect_left(tops, small.box.bottom + small.size)]
        if base.size > 1.5 * small.size
        and small.box.in_column_with(base.box)
        and abs(base.box.top - small.box.bottom) < 0.35 * base.size
    }
    return [piece for piece in pieces if piece not in ruby]


def _joined(row: list[Line]) -> Iterator[Line]:
    line = last = row[0]
    for piece in row[1:]:
        size = max(line.size, piece.size)
        gap = (piece.box.left - line.box.right) / size
        if piece.text in line.text and gap < -0.3 and piece.box.right < line.box.right + size / 4:
            # Drawn twice, for a shadow or an outline.
            continue
        spread = _FIRST_LETTER.fullmatch(last.text) and _LAST_LETTER.fullmatch(piece.text) and piece.size == line.size
        marked = _MARKER.fullmatch(line.text) and not _MARKER.fullmatch(piece.text) and len(piece.text) > 1
        marked = marked or (_ITEM_NUMBER.fullmatch(line.text) and len(row) == 2 and piece.box.width > 15 * size)
        # A narrow gap between two long lines that were drawn apart is that between two columns.
        columns = min(line.box.width, piece.box.width) > 10 * size and piece.drawn != last.drawn + 1
        reach = _WIDEST_SPREAD if spread else 3 if marked else 0.7 if columns else CELL_GAP
        if piece.drawn == last.drawn + 1 and _AFTER_BLANK.match(piece.text) and line.text[-1] != "。":
            reach = _WIDEST_BLANK
        if gap < reach and line.box.level_with(piece.box) and (piece.size < 1.6 * line.size or len(line.text) < 6):
            resized = abs(piece.size / last.size - 1) > 0.2
            text = ("" if spread else _space(line.text[-1], piece.text[0], gap, resized)) + piece.text
            small = piece.size < _SCRIPT * last.size and -0.3 < gap < 0.35 and len(piece.text) <= _LONGEST_SCRIPT
            if small and not line.direction and _rise(last.box, piece.box) > _RAISED and _is_script(piece.text):
                text = _raised(piece.text)
            longer = line if len(line.text) >= len(piece.text) else piece
            line = Line(
                line.text + text,
                Box(line.box.left, longer.box.top, max(line.box.right, piece.box.right), longer.box.bottom),
                longer.size,
                line.direction,
                line.bold and piece.bold,
                min(line.drawn, piece.drawn),
                longer.face,
                (*(line.parts or [line]), piece),
            )
        else:
            yield line
            line = piece
        last = piece
    yield line
