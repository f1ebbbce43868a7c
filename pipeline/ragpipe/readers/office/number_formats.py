"""A number as its Excel format shows it, where the format changes what it says: 4,800千円, 12.5%, 060-0001."""

import operator
import re
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%"}
BUILT_IN |= {37: "#,##0", 38: "#,##0", 39: "#,##0.00", 40: "#,##0.00"}

_TOKEN = re.compile(r'"([^"]*)"?|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|G/標準|[#0?][#0?,.]*)|(.)', re.I)
_SECTION = re.compile(r'((?:"[^"]*"|[\\_*].|[^;])*);')
_CONDITION = re.compile(r"\[(<[=>]?|>=?|=) *(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq}
_COMPARISONS |= {">": operator.gt, ">=": operator.ge, "<>": operator.ne}
_CODE = re.compile(r'(?:"([^"]*)")?(00[0-]*)')


def is_code(code: str) -> bool:
    """Whether the format makes a label of the number, so that what it shows is the value: 00123, No.007, 12.5%."""
    return bool(_CODE.fullmatch(_first_section(code))) or bool(re.fullmatch(r"[#,]*0(?:\.0+)?%", _first_section(code)))


@lru_cache(maxsize=1024)
def _first_section(code: str) -> str:
    return re.sub(r"\[[^\]]*\]|_.|\\", "", code.split(";")[0])


@lru_cache(maxsize=1024)
def _sections(code: str) -> tuple[list[str], str | None]:
    """Those for positive numbers, negative ones and zero, as far as they are given, and the one for text."""
    sections = _SECTION.findall(code + ";") or [code]
    if len(sections) > 3 or any(other == "@" for *_, other in _TOKEN.findall(sections[-1])):
        return sections[:-1][:3], sections[-1]
    return sections, None


def _section_for(number: float, code: str) -> str | None:
    sections = _sections(code)[0] if code else []
    if "[" in code and _CONDITION.search(code):
        for index, section in enumerate(sections):
            if condition := _CONDITION.search(section):
                if _COMPARISONS[condition[1]](number, float(condition[2])):
                    return section
            elif index == len(sections) - 1 or (number < 0 if index else number > 0):
                return section
        return None
    index = 1 if number < 0 else 2 if number == 0 else 0
    return sections[index if index < len(sections) else 0] if sections else None


@lru_cache(maxsize=1024)
def _words(section: str, is_zero: bool) -> str | None:
    """What a section shows if that is no digit. # and ? show none for a zero."""
    tokens = _TOKEN.findall(section)
    if re.fullmatch(r"(?:\[[^\]]*\])+", section) or any(
        re.match(r"[a-zA-Z/]", other) or (digits and not (is_zero and re.fullmatch(r"[#?,.]+", digits)))
        for *_, digits, other in tokens
    ):
        return None
    text = "".join(quoted + escaped + currency + other for quoted, escaped, currency, _, other in tokens)
    # Runs of spaces only push a sign into its place.
    return re.sub(r"\s{2,}", "", text).strip()


def in_place_of(number: float, code: str, shows_zeros: bool = True) -> str | None:
    """What is shown instead of the number, such as - for a zero. Empty if nothing is, and None if the number is."""
    # A format's own section for zero overrides the sheet's setting.
    if number == 0 and not shows_zeros and len(_sections(code)[0]) < 3:
        return ""
    section = _section_for(number, code)
    return None if section is None else _words(section, number == 0)


def shown_text(text: str, code: str) -> str:
    """Text as the format's section for it shows it: 山田 様, or nothing."""
    section = _sections(code)[1]
    if section is None or "general" in section.lower() or "G/標準" in section:
        return text
    tokens = _TOKEN.findall(section)
    return "".join(text if other == "@" else quoted + escaped + other for quoted, escaped, *_, other in tokens).strip()


def shown_number(number: float, code: str) -> str | None:
    """None where the format only groups or pads the digits, or is not one of numbers."""
    if (padded := _CODE.fullmatch(_first_section(code))) and number >= 0 and number == int(number):
        digits = list(str(int(number)).zfill(padded[2].count("0")))
        tail = [digits.pop() if mark == "0" else mark for mark in reversed(padded[2])]
        return (padded[1] or "") + "".join(digits + tail[::-1])
    parts = _parts(code, (number > 0) - (number < 0))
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
def _parts(code: str, sign: int) -> tuple[str, str, str, bool] | None:
    """The text before the digits, their pattern, the text after them, and whether a minus sign is still needed."""
    section = _section_for(sign, code)
    if section is None or _CONDITION.search(code):
        return None
    own_section = sign < 0 and len(_sections(code)[0]) > 1
    texts, patterns = ["", ""], []
    for quoted, escaped, currency, digits, other in _TOKEN.findall(section):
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
