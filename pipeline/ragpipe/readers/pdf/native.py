"""The functions of PDFium that are called for each glyph or shape.

Checking their arguments and releasing the GIL would take longer than their work, so these do neither. Each argument
must be a small integer, a pointer, or a value passed with `byref`.
"""

from ctypes import PYFUNCTYPE, c_void_p, cast
from typing import Any

import pypdfium2.raw as pdfium


def _quick(function: Any, result: Any = None) -> Any:
    return cast(function, PYFUNCTYPE(result or function.restype))


owner_address = _quick(pdfium.FPDFText_GetTextObject, c_void_p)
unicode = _quick(pdfium.FPDFText_GetUnicode)
is_unmapped = _quick(pdfium.FPDFText_HasUnicodeMapError)
is_generated = _quick(pdfium.FPDFText_IsGenerated)
get_origin = _quick(pdfium.FPDFText_GetCharOrigin)
get_loose_box = _quick(pdfium.FPDFText_GetLooseCharBox)
get_text_matrix = _quick(pdfium.FPDFText_GetMatrix)
font_size = _quick(pdfium.FPDFText_GetFontSize)
font_address = _quick(pdfium.FPDFTextObj_GetFont, c_void_p)
render_mode = _quick(pdfium.FPDFTextObj_GetTextRenderMode)

page_object = _quick(pdfium.FPDFPage_GetObject)
form_object = _quick(pdfium.FPDFFormObj_GetObject)
object_type = _quick(pdfium.FPDFPageObj_GetType)
get_bounds = _quick(pdfium.FPDFPageObj_GetBounds)
get_fill = _quick(pdfium.FPDFPageObj_GetFillColor)
get_stroke = _quick(pdfium.FPDFPageObj_GetStrokeColor)
get_draw_mode = _quick(pdfium.FPDFPath_GetDrawMode)
segment = _quick(pdfium.FPDFPath_GetPathSegment)
segment_type = _quick(pdfium.FPDFPathSegment_GetType)
get_point = _quick(pdfium.FPDFPathSegment_GetPoint)

clip = _quick(pdfium.FPDFPageObj_GetClipPath)
clip_paths = _quick(pdfium.FPDFClipPath_CountPaths)
clip_segment_address = _quick(pdfium.FPDFClipPath_GetPathSegment, c_void_p)
