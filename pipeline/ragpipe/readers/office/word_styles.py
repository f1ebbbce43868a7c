"""What a Word paragraph's style implies: its heading level, and the number that Word prints before it."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ragpipe.readers.office.package import Element, Package, attribute, child

_HEADING = re.compile(r"(?:heading|見出し) ?([1-9])")
_BODY_LEVEL = "9"
_LATIN = "abcdefghijklmnopqrstuvwxyz"
_SEQUENCES = {
    "aiueo": "ｱｲｳｴｵｶｷｸｹｺｻｼｽｾｿﾀﾁﾂﾃﾄﾅﾆﾇﾈﾉ",
    "aiueoFullWidth": "アイウエオカキクケコサシスセソタチツテトナニヌネノ",
    "iroha": "ｲﾛﾊﾆﾎﾍﾄﾁﾘﾇﾙｦﾜｶﾖﾀﾚｿﾂﾈﾅﾗﾑ",
    "irohaFullWidth": "イロハニホヘトチリヌルヲワカヨタレソツネナラム",
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "lowerLetter": _LATIN,
    "upperLetter": _LATIN.upper(),
    "lowerRoman": "ⅰⅱⅲⅳⅴⅵⅶⅷⅸⅹⅺⅻ",
    "upperRoman": "ⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩⅪⅫ",
}


class Styles:
    """A document's styles and lists. Ask for each paragraph's `number` once, in order."""

    def __init__(self, package: Package, main: str) -> None:
        def defined(kind: str, name: str, key: str) -> dict[str, Element]:
            roots = map(package.xml, package.related(main, kind))
            return {attribute(item, key): item for root in roots for item in root.iterfind("{*}" + name)}

        self._styles = defined("styles", "style", "styleId")
        self._lists = defined("numbering", "num", "numId")
        self._schemes = defined("numbering", "abstractNum", "abstractNumId")
        self._counts: defaultdict[str, dict[int, int]] = defaultdict(dict)
        self._restarted: set[tuple[str, int]] = set()

    def _lineage(self, paragraph: Element) -> Iterator[Element]:
        yield paragraph
        name = attribute(child(paragraph, "pPr", "pStyle"))
        seen = set()
        while name in self._styles and name not in seen:
            seen.add(name)
            yield self._styles[name]
            name = attribute(child(self._styles[name], "basedOn"))

    def _setting(self, paragraph: Element, *path: str) -> str:
        return next(filter(None, (attribute(child(owner, "pPr", *path)) for owner in self._lineage(paragraph))), "")

    def name(self, paragraph: Element) -> str:
        return attribute(child(self._styles.get(attribute(child(paragraph, "pPr", "pStyle"))), "name")).lower()

    def level(self, paragraph: Element) -> int | None:
        """0 for the title, 1 to 9 for a heading."""
        name = self.name(paragraph)
        if name == "title":
            return 0
        if level := self._setting(paragraph, "outlineLvl"):
            return None if level == _BODY_LEVEL else int(level) + 1
        heading = _HEADING.fullmatch(name)
        return int(heading[1]) if heading else None

    def number(self, paragraph: Element) -> str:
        """The 第3条 or (2) of a numbered paragraph, which the file stores only as a rule for counting."""
        list_id = self._setting(paragraph, "numPr", "numId")
        scheme = attribute(child(self._lists.get(list_id), "abstractNumId"))
        if scheme not in self._schemes:
            return ""
        depth = int(self._setting(paragraph, "numPr", "ilvl") or 0)
        overrides = self._lists[list_id].findall("{*}lvlOverride")
        own = (level for override in overrides for level in override.iterfind("{*}lvl"))
        levels = {int(attribute(level, "ilvl")): level for level in (*self._schemes[scheme].iterfind("{*}lvl"), *own)}

        def first(level: int) -> int:
            return int(attribute(child(levels.get(level), "start")) or 1)

        counts = {level: count for level, count in self._counts[scheme].items() if level <= depth}
        counts[depth] = counts.get(depth, first(depth) - 1) + 1
        for override in overrides:
            start = attribute(child(override, "startOverride"))
            if start and attribute(override, "ilvl") == str(depth) and (list_id, depth) not in self._restarted:
                self._restarted.add((list_id, depth))
                counts[depth] = int(start)
        self._counts[scheme] = counts

        def counter(match: re.Match[str]) -> str:
            level = int(match[1]) - 1
            count = counts.setdefault(level, first(level))
            sequence = _SEQUENCES.get(attribute(child(levels.get(level), "numFmt")), "")
            return sequence[count - 1] if 0 < count <= len(sequence) else str(count)

        if attribute(child(levels.get(depth), "numFmt")) == "bullet":
            return ""
        return re.sub(r"%([1-9])", counter, attribute(child(levels.get(depth), "lvlText")))
