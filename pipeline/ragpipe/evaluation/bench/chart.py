"""A benchmark result as an SVG bar chart."""

from html import escape
from typing import Any

_LEFT, _BAR, _ROW, _WIDTH = 90, 470, 24, 720


def svg(result: dict[str, Any]) -> str:
    setup, ingest = result["setup"], result["ingest"]
    panels = {
        f"Ingest of {ingest['chunks']:,} chunks, seconds": {
            stage: [times["total_ms"] / 1000] for stage, times in ingest["stages"].items()
        },
        "Query, ms: P50 (dark) and P95 (light). dense and bm25 are timed alone; retrieve runs both": {
            stage: [times["p50_ms"], times["p95_ms"]] for stage, times in result["query"]["stages"].items()
        },
    }
    title = escape(f"{setup['dataset']}, {setup['model']}, {setup['store']}")
    shapes, y = [f'<text x="12" y="24" fill="#555">{title}</text>'], 30
    for heading, rows in panels.items():
        y += _ROW
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{heading}</text>')
        longest = max(values[-1] for values in rows.values())
        for stage, values in rows.items():
            y += _ROW
            widths = [max(1.0, value / longest * _BAR) for value in values]
            shapes.append(f'<text x="{_LEFT - 8}" y="{y}" text-anchor="end">{stage}</text>')
            for width, colour in reversed(list(zip(widths, ("#1f5fbf", "#b9d0f2"), strict=False))):
                shapes.append(f'<rect x="{_LEFT}" y="{y - 13}" width="{width:.1f}" height="17" fill="{colour}"/>')
            label = " / ".join(f"{value:,.2f}" for value in values)
            shapes.append(f'<text x="{_LEFT + widths[-1] + 6:.1f}" y="{y}">{label}</text>')
        y += _ROW // 2
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y + 8}" font-family="sans-serif" '
        f'font-size="13"><rect width="100%" height="100%" fill="#fff"/>{"".join(shapes)}</svg>\n'
    )
