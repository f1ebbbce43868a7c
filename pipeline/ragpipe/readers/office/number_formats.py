"""A number as its Excel format shows it, where the format changes what it says: 4,800千円, 12.5%, 060-0001."""

import re
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%"}
BUILT_IN |= {37: "#,##0", 38: "#,##0", 39: "#,##0.00", 40: "#,##0.00"}

_TOKEN = re.compile(r'"([^"]*)"?|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|G/標準|[#0?][#0?,.]*)|(.)', re.I)
_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])*')
_CODE = re.compile(r'(?:"([^"]*)")?(00[0-]*)')


def is_code(code: str) -> bool:
    """Whether the format makes a label of the number, so that what it shows is the value: 00123, No.007, 12.5%."""
    return bool(_CODE.fullmatch(_first_section(code))) or bool(re.fullmatch(r"[#,]*0(?:\.0+)?%", _first_section(code)))


@lru_cache(maxsize=1024)
def _first_section(code: str) -> str:
    return re.sub(r"\[[^\]]*\]|_.|\\", "", code.split(";")[0])


def shown_number(number: float, code: str) -> str | None:
    """None where the format only groups or pads the digits, or is not one of numbers."""
    if (padded := _CODE.fullmatch(_first_section(code))) and number >= 0 and number == int(number):
        digits = list(str(int(number)).zfill(padded[2].count("0")))
        tail = [digits.pop() if mark == "0" else mark for mark in reversed(padded[2])]
        return (padded[1] or "") + "".join(digits + tail[::-1])
    parts = _parts(code, number < 0)
    if parts is None:
        return None
    before, pattern, after, signed = parts
    value = Decimal(f"{number:.15g}")
    value = (value if signed else abs(value)) * 100 ** (before + after).count("%")
    is_bare = not (before + after).strip("-") and (number < 0 or not before)
    if is_bare:
        before, after, value = "", "", Decimal(f"{number:.15g}")
    if pattern[0] not in "#0?":
        return None if is_bare else f"{before}{value.normalize():f}{after}"
    # Each comma after the digits divides by a thousand: #,##0,"千円".
    value /= 1000 ** (len(pattern) - len(pattern.rstrip(",")))
    whole, _, fraction = pattern.rstrip(",").partition(".")
    if abs(value) >= 10**15:
        return None
    value = value.quantize(Decimal(1).scaleb(-min(len(fraction), 12)), ROUND_HALF_UP)
    if whole.startswith("00") and "," not in whole:
        return f"{before}{value:0{len(pattern.rstrip(',')) + (value < 0)}f}{after}"
    if is_bare:
        # A computed rate is stored with fifteen digits, and the sheet shows three.
        return None if value == Decimal(f"{number:.15g}") else f"{value + 0:f}"
    text = f"{value:,f}" if "," in whole else f"{value:f}"
    return before + (text.rstrip("0").rstrip(".") if fraction and "0" not in fraction else text) + after


@lru_cache(maxsize=1024)
def _parts(code: str, negative: bool) -> tuple[str, str, str, bool] | None:
    """The text before the digits, their pattern, the text after them, and whether a minus sign is still needed."""
    sections = [match[0] for match in _SECTION.finditer(code) if match[0]]
    if not sections or re.search(r"\[[<>=]", code):
        return None
    own_section = negative and len(sections) > 1
    texts, patterns = ["", ""], []
    for quoted, escaped, currency, digits, other in _TOKEN.findall(sections[own_section]):
        if re.match(r"[a-zA-Z@/]", other):
            return None
        if digits:
            patterns.append(digits)
        texts[bool(patterns)] += quoted + escaped + currency + other
    before, after = (text.strip() for text in texts)
    if len(patterns) != 1:
        return None
    # A negative number that only turns red would lose its sign.
    return before, patterns[0], after, not (own_section and re.search(r"[-−▲△(]", before))
