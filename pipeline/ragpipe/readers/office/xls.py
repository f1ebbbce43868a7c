"""The layout of an Excel 97-2003 workbook's sheets."""

import io
from itertools import pairwise
from pathlib import Path
from typing import Any

import xlrd  # type: ignore[import-untyped]

from ragpipe.readers.office import notation
from ragpipe.readers.office.layout import Layout, Style
from ragpipe.readers.tables import boxes
from ragpipe.readers.tables.grid import Look

_GENERAL, _LEFT, _CENTRED, _RIGHT, _CENTRED_ACROSS = 0, 1, 2, 3, 6
_RAISED = 1
_WHITE = (None, (255, 255, 255))


class Layouts:
    """Reads one sheet's layout at a time."""

    def __init__(self, path: Path) -> None:
        self._book = xlrd.open_workbook(
            file_contents=path.read_bytes(), formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
        self._styles = [self._style(style) for style in self._book.xf_list]

    def _style(self, style: Any) -> Style:
        font, lines = self._book.font_list[style.font_index], style.border
        colour = self._book.colour_map.get(style.background.pattern_colour_index)
        fill = str(colour) if style.background.fill_pattern and colour not in _WHITE else ""
        sides = (lines.left_line_style, lines.right_line_style, lines.top_line_style, lines.bottom_line_style)
        borders = sum(
            bit for bit, side in zip((boxes.LEFT, boxes.RIGHT, boxes.TOP, boxes.BOTTOM), sides, strict=True) if side
        )
        code = getattr(self._book.format_map.get(style.format_key), "format_str", None) or ""
        across = style.alignment.hor_align
        indent = style.alignment.indent_level * (across in (_GENERAL, _LEFT))
        face = font.name if notation.is_symbolic(font.name) else ""
        look = Look(fill, font.weight > 500)
        return Style(
            look,
            borders,
            bool(font.struck_out),
            code,
            indent,
            face,
            across in (_CENTRED, _RIGHT),
            across == _CENTRED_ACROSS,
        )

    def of(self, name: str) -> Layout:
        sheet = self._book.sheet_by_name(name)
        layout = Layout(
            hidden_rows={row for row, info in sheet.rowinfo_map.items() if info.hidden},
            hidden_columns={column for column, info in sheet.colinfo_map.items() if info.hidden or not info.width},
            header_rows={sheet.horz_split_pos - 1} if sheet.panes_are_frozen else set(),
            shows_zeros=bool(sheet.show_zero_values),
            comments={at: f"{xlrd.cellname(*at)}: {note.text.strip()}" for at, note in sheet.cell_note_map.items()},
            links={at: link.url_or_path for at, link in sheet.hyperlink_map.items() if link.type == "url"},
        )
        for row in range(sheet.nrows):
            columns = range(sheet.row_len(row))
            layout.styles[row] = {column: self._styles[sheet.cell_xf_index(row, column)] for column in columns}
        for at, changes in sheet.rich_text_runlist_map.items():
            text = sheet.cell_value(*at)
            starts = [0, *(start for start, _ in changes), len(text)]
            own = self._book.xf_list[sheet.cell_xf_index(*at)].font_index
            fonts = [self._book.font_list[font] for font in (own, *(font for _, font in changes))]
            runs = (
                (notation.in_font(text[start:end], font.name), font)
                for (start, end), font in zip(pairwise(starts), fonts, strict=True)
            )
            layout.texts[at] = "".join(
                notation.raised(run) if font.escapement == _RAISED else run for run, font in runs if not font.struck_out
            )
        return layout
