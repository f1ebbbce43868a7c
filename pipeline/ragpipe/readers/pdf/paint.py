"""A page's horizontal lines and shading, as they set text off and keep it apart."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

from ragpipe.readers.geometry import Box, merged
from ragpipe.readers.pdf.ruling import SNAP, Rule


@dataclass(slots=True)
class Paint:
    rules: Sequence[Rule] = field(default_factory=list)
    """From the top."""
    fills: Sequence[tuple[Box, str]] = field(default_factory=list)
    uprights: Sequence[Box] = field(default_factory=list)
    """The vertical lines."""
    artwork: Sequence[Box] = field(default_factory=list)
    """Bars, slopes and round shapes. Text among them is of a chart or a diagram."""

    def has_artwork(self, box: Box) -> bool:
        area = max(1, box.width * box.height)
        inside = [shape for shape in self.artwork if box.holds(*shape.middle)]
        if len(inside) > 2 or any(shape.shared_with(box) > 0.1 * area for shape in inside):
            return True
        # The sides of a diagram's boxes run beside some of the lines only.
        sides = [side for side in self.uprights if box.grown(-SNAP).overlaps(side.grown(0.1))]
        if sum(side.height < 0.7 * box.height for side in sides) > 2:
            return True
        # A pie's labels stand across the edges of its slices. A round frame goes around all of its table.
        shapes = (shape for shape in self.artwork if min(shape.width, shape.height) > 20 and shape.overlaps(box))
        return any(0.1 < shape.shared_with(box) / area < 0.95 for shape in shapes)

    def within(self, box: Box) -> "Paint":
        fills = [fill for fill in self.fills if fill[0].overlaps(box)]
        return Paint([rule for rule in self.rules if rule.start < box.right and rule.end > box.left], fills)

    def behind(self, box: Box) -> str:
        """The colour behind the middle of a box. A patch that is narrower than the box only highlights some words."""
        x, y = box.middle
        for (left, top, right, bottom), colour in reversed(self.fills):
            if top <= y <= bottom and left <= x <= right and right - left > 0.7 * box.width:
                return colour
        return ""

    def between(self, top: float, bottom: float) -> Sequence[Rule]:
        first = bisect_left(self.rules, top, key=lambda rule: rule.at)
        return self.rules[first : bisect_right(self.rules, bottom, key=lambda rule: rule.at)]

    def parts(self, upper: Box, lower: Box) -> bool:
        """Whether a line or a change of shading stands between two pieces of text."""
        (x, top), (_, bottom) = upper.middle, lower.middle
        ruled = any(rule.start < x < rule.end for rule in self.between(top, bottom))
        return ruled or self.behind(upper) != self.behind(lower)

    def walls(self) -> list[Rule]:
        """The lines, and the upper and lower edges of the shading."""
        edges: dict[tuple[int, str, bool], list[tuple[float, float]]] = {}
        for box, colour in self.fills:
            for y in (box.top, box.bottom) * bool(colour):
                edges.setdefault((round(y), colour, y == box.top), []).append((box.left, box.right))
        joined = {key: merged(spans, 3) for key, spans in edges.items()}
        walls = list(self.rules)
        for (y, colour, is_top), spans in joined.items():
            # Where the same colour goes on, no one sees an edge.
            beyond = joined.get((y, colour, not is_top), [])
            walls += (Rule(y, a, b) for a, b in spans if not any(c < a + 3 and d > b - 3 for c, d in beyond))
        return sorted(walls)
