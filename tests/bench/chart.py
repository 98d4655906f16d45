"""Deliveries a second of wsnd beside CXF, as an SVG bar chart."""

from collections.abc import Sequence
from html import escape

from bench.measure import Result
from bench.report import figure
from bench.targets import Row

CHARTED = ("single", "fanout", "xpath")
WIDTH, MARGIN, BAR_LEFT, BAR_WIDTH, LINE = 760, 20, 220, 440, 26
NAMES = {"cxf": "Apache CXF, in memory", "wsnd": "wsnd, on disk"}
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-weight: 600 } .note { fill: #59636e }
.paper { fill: #fff } .wsnd { fill: #2f6fde } .cxf { fill: #98a1ab } line { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 } .paper { fill: #0d1117 } line { stroke: #e6edf3 }
}
"""


def _text(x: float, y: float, text: str, kind: str = "label") -> str:
    return f'<text x="{x:.1f}" y="{y}" class="{kind}">{escape(text)}</text>'


def _bar(result: Result, y: int, scale: float) -> list[str]:
    rates, median = result.values("rate"), result.median("rate")
    length = max(1, median * scale)
    least, most = BAR_LEFT + min(rates) * scale, BAR_LEFT + max(rates) * scale
    return [
        _text(MARGIN, y, NAMES.get(result.name, result.name)),
        f'<rect x="{BAR_LEFT}" y="{y - 13}" width="{length:.1f}" height="17" class="{result.peer}"/>',
        f'<line x1="{least:.1f}" x2="{most:.1f}" y1="{y - 4.5}" y2="{y - 4.5}"/>',
        _text(most + 8, y, figure(median)),
    ]


def svg(rows: Sequence[Row], caption: str) -> str | None:
    """None if no row that is charted has run."""
    parts, y = [], MARGIN // 2
    for row in rows:
        results = [result for result in row.results if result.peer in NAMES]
        if row.name not in CHARTED or not results:
            continue
        y += LINE
        parts.append(_text(MARGIN, y, row.title, "title"))
        scale = BAR_WIDTH / max(rate for result in results for rate in result.values("rate"))
        for result in results:
            y += LINE
            parts += _bar(result, y, scale)
        y += LINE // 2
    if not parts:
        return None
    notes = (
        "Deliveries a second: the median, and a line from least to most. Each group has its own scale.",
        caption,
    )
    parts += [_text(MARGIN, y + 20 * number, note, "note") for number, note in enumerate(notes, 1)]
    height = y + 40 + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"',
            f'  viewBox="0 0 {WIDTH} {height}" role="img">',
            f"<title>Deliveries a second</title><style>{STYLE}</style>",
            f'<rect width="{WIDTH}" height="{height}" rx="6" class="paper"/>',
            *parts,
            "</svg>\n",
        ]
    )
