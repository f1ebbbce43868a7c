"""The names that a row stands under: those that it is indented from, and a group's name that is given only once."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, pairwise, takewhile

from ragpipe.readers.tables.grid import Cell, Row, has_gap
from ragpipe.readers.tables.header import Header
from ragpipe.readers.tables.kinds import (
    CODE,
    DATE,
    LABEL_CHARS,
    PERIOD,
    WORD,
    is_amount,
    is_total,
    is_unit,
    kind_of,
    shape_of,
)
from ragpipe.readers.wrapping import on_one_line

SERIAL = re.compile(r"no\.?|[#№]|項番|連番|通番", re.I)
_BRACKETED = re.compile(r"[(（【＜<〔\[].*[)）】＞>〕\]]|[■◆●].*")
_SUM = re.compile(r".*(?:合計|[^会設統家時]計)[\W①-⑳A-Z]*")
_PART = re.compile(r"\W?(?:うち|内|of which)", re.I)
_ITEM_NUMBER = re.compile(r"^\W?[\dⅠ-Ⅻ]+\W*")
_YEAR = re.compile(r"\d\W?年(?![以内超])")
_NUMBER = re.compile(r"([-−△▲]\s*)?(\d[\d,]*(?:\.\d+)?)")
_LEAST_INDENT = 0.45
_DEEPEST = 2


class Groups:
    """Follows the groups down a table, and over its page breaks."""

    def __init__(self) -> None:
        self._band: Cell | None = None
        self._evidence = ""
        self._open: list[Cell] = []
        self._unproven: set[Cell] = set()

    def names(self, header: Header | None, rows: Sequence[Row]) -> Iterator[tuple[str, ...]]:
        """For each row, the names above it from the outermost. An empty cell may mean none, so it stays empty."""
        serial = {leaf.left for leaf in header.leaves if SERIAL.fullmatch(header.label(leaf))} if header else ()
        lines = [[cell for cell in row.cells if cell.left not in serial] for row in rows]
        edge = _end_of_group_columns(header, lines) if header else 0
        has_figures = bool(header and header.figures) or any(is_amount(kind_of(c[-1].text)) for c in lines[:9] if c)
        first_figure = min((leaf.left for leaf in header.figures), default=0) if header else 0
        width = max((cells[-1].right for cells in lines if cells), default=0)
        names_end = (
            min((leaf.right for leaf in header.leaves if leaf.left >= edge > 0), default=width) if header else width
        )
        last = None
        # The same names come again under each year, or each region.
        names_of = [cells[0].text if len(cells) > 1 else "" for cells in lines]
        uses = Counter(names_of)
        openings = Counter(
            pair
            for name, *rest in zip(names_of, names_of[1:], names_of[2:], strict=False)
            if not name and all(pair := tuple(rest))
        )
        for index, cells in enumerate(lines):
            if (
                not cells
                or cells[0].left >= names_end
                or (cells[0].left >= first_figure > edge and is_amount(kind_of(cells[0].text)))
            ):
                # A sum or a remark without a name says nothing about where its group ends.
                yield ()
                continue
            opens_band = self._band is not None and self._band is last
            last = cells[0]
            if is_total(cells[0].text) and "小" not in cells[0].text and not opens_band:
                self._band, self._open = None, []
                yield ()
                continue
            first = cells[0]
            following = lines[index + 1] if index + 1 < len(lines) else []
            repeats = openings[tuple(names_of[index + 1 : index + 3])] > 1
            if len(cells) == 1 and (evidence := _band_evidence(first, width, has_figures, following, repeats)):
                self._band, self._evidence, self._open = first, evidence, []
                yield ()
                continue
            is_apart = bool(index) and not opens_band and has_gap(rows[index - 1], rows[index])
            if self._ends_band(cells, width, is_apart, uses[first.text] > 1):
                self._band = None
            self._open = [above for above in self._open if _is_under(first, above, header, edge)]
            holders = [above for above in self._open if above not in self._unproven or _PART.match(first.text)]
            # A row with figures of its own is as often a result, with other rows set in after it.
            if any(_amounts(cells)) and first.right > edge and not _adds_up(lines, index, header, edge):
                self._unproven.add(first)
            names = [on_one_line(cell.text) for cell in filter(None, (self._band, *holders))]
            # A sum may be indented under the last of the groups that it adds up.
            is_sum = _SUM.fullmatch(first.text) and not is_total(first.text)
            # Without a header, only a row of figures is evidently one of a table, and not a line of a form.
            is_figures = len(cells) > 1 and is_amount(kind_of(cells[-1].text)) and _may_name_group(first.text)
            # One that stands above its own parts closes nothing.
            closes = is_sum and not _adds_up(lines, index, header, edge)
            names = names[-_DEEPEST:] if (header or is_figures) and not closes else []
            yield tuple(name for name in names if 1 < len(name) <= LABEL_CHARS or name in "男女")
            if closes:
                # 経常費用計 ends Ⅱ 経常費用, however far it is set in.
                self._open = list(takewhile(partial(_outlasts, first), self._open))
            self._band = None if closes and not self._open else self._band
            opening = [] if is_sum else [cell for cell in cells if cell is first or cell.right <= edge]
            self._open += (cell for cell in opening if _may_name_group(cell.text))

    def _ends_band(self, cells: Sequence[Cell], width: int, is_apart: bool, recurs: bool) -> bool:
        """A band lasts as long as the kind of evidence that made it one."""
        band = self._band
        if band and self._evidence == "span":
            # Another row across the table, which may be a note, or two names side by side.
            is_alike = len(cells) == 2 and all(cell.emphasised and cell.look == band.look for cell in cells)
            return (len(cells) == 1 or is_alike) and cells[0].left <= band.left and cells[-1].right >= width
        if self._evidence == "repeats":
            return len(cells) == 1 or not recurs
        return self._evidence == "brackets" and is_apart


def _may_name_group(text: str) -> bool:
    """An item's number, such as 1., names nothing."""
    return kind_of(text) == PERIOD or (kind_of(text) in (WORD, CODE) and any(map(str.isalpha, text)))


def _outlasts(total: Cell, group: Cell) -> bool:
    name = re.escape("".join(_ITEM_NUMBER.sub("", group.text).split()))
    return not re.fullmatch(f"{name}合?計", "".join(total.text.split()))


def _amounts(cells: Sequence[Cell]) -> Iterator[tuple[int, float]]:
    """The figures after a row's name, each with its column."""
    for cell in cells[1:]:
        if is_amount(kind_of(cell.text)) and (numbers := _NUMBER.findall(cell.text)):
            # The longest is the figure, and any other the number of a footnote.
            sign, digits = max(numbers, key=lambda number: len(number[1]))
            yield cell.right, float(digits.replace(",", "")) * (-1 if sign else 1)


def _adds_up(lines: Sequence[Sequence[Cell]], index: int, header: Header | None, edge: int) -> bool:
    """Whether, in some column, a row's figure is the sum of those in the rows that are set in under it."""
    whole, parts = lines[index], list[Sequence[Cell]]()
    for cells in (lines[at] for at in range(index + 1, len(lines)) if lines[at]):
        name = cells[0]
        if not _is_under(name, whole[0], header, edge):
            break
        is_counted = (parts and _is_under(name, parts[-1][0], header, edge)) or _SUM.fullmatch(name.text)
        if not is_counted and any(_amounts(cells)):
            parts.append(cells)
    sums: defaultdict[int, float] = defaultdict(float)
    for column, amount in chain.from_iterable(map(_amounts, parts)):
        sums[column] += amount
    # Each part may be rounded, but small numbers would then agree by chance.
    return bool(parts) and any(
        amount and abs(sums[column] - amount) <= min(len(parts) - 1, abs(amount) / 100)
        for column, amount in _amounts(whole)
    )


def _band_evidence(cell: Cell, width: int, has_figures: bool, following: list[Cell], repeats: bool) -> str:
    """A name alone in its row may be a row that is not filled in. It heads the next ones only on some evidence."""
    if kind_of(cell.text) not in (WORD, PERIOD) or cell.text[0] in "※*" or "注" in cell.text[:2]:
        return ""
    if following and following[0].left < cell.left and cell.right < width:
        # It is a remark in one of the later columns.
        return ""
    spans = cell.right >= width > cell.left + 1
    if not has_figures or len(following) < 2:
        return "span" if spans and cell.emphasised else ""
    name = following[0].text
    if _YEAR.search(cell.text) and not _YEAR.search(name) and not name.isdecimal():
        return "year"
    if following[0].indent > cell.indent + _LEAST_INDENT:
        # An indent shows better where the group ends.
        return ""
    return "span" if spans else "brackets" if _BRACKETED.fullmatch(cell.text) else "repeats" if repeats else ""


def _is_under(cell: Cell, above: Cell, header: Header | None, edge: int) -> bool:
    if cell.left < above.left or cell is above:
        return False
    if above.right <= min(edge, cell.left):
        return True
    # Years and ages are set in to line up their digits.
    if kind_of(cell.text) not in (WORD, CODE) or kind_of(above.text) == PERIOD or is_unit(cell.text):
        return False
    if shape_of(cell.text) == shape_of(above.text) != "" or (_YEAR.search(cell.text) and _YEAR.search(above.text)):
        return False
    if cell.left == above.left:
        # Among words, half a space is more often a slip.
        return cell.indent > above.indent + _LEAST_INDENT * (2 if header and not header.figures else 1)
    # Narrow columns make the indent, unless the header gives them names of their own.
    return cell.overlaps(above) or bool(header and header.over(cell) == header.over(above) and header.figures)


def _end_of_group_columns(header: Header, rows: Sequence[Sequence[Cell]]) -> int:
    """They are the first columns, empty in a third of the rows or more, in which a new name follows empty cells."""
    # A form numbers its rows before they are filled in.
    rows = [cells for cells in rows if cells]
    filled = [{cell.left for cell in cells} for cells in rows]
    edge = 0
    for leaf in (leaf for leaf in header.leaves if not SERIAL.fullmatch(header.label(leaf))):
        named = [leaf.left in columns for columns in filled]
        names = (cell for cells in rows for cell in cells if cell.left == leaf.left)
        if not any(named[:1]) or sum(named) * 3 > len(rows) * 2 or kind_of(next(names).text) == DATE:
            break
        # A column that only ends early is a shorter list, or has remarks on the first rows.
        edge = leaf.right if (False, True) in pairwise(named) else edge
    return edge
