"""wsnd beside the other brokers, as an SVG bar chart."""

import statistics
from collections.abc import Sequence
from html import escape

from bench.measure import Result
from bench.report import figure
from bench.targets import Row

RATE = "rate", 1, "deliveries a second (more is better)"
CPU = "cpu_per_delivery", 1e6, "the broker's CPU a message, in µs (less is better)"
CHARTED = {"single": (RATE, CPU), "fanout": (RATE,), "xpath": (RATE,)}
WIDTH, MARGIN, BAR_LEFT, BAR_WIDTH, LINE = 760, 20, 250, 420, 26
NAMES = {
    "wsnd": "wsnd, synced to disk",
    "redis": "Redis streams, synced to disk",
    "nats-sync": "NATS JetStream, synced to disk",
    "nats": "NATS JetStream, not synced",
    "nats, each message acknowledged": "the same, acknowledging each",
    "mosquitto": "Mosquitto, in memory",
    "cxf": "Apache CXF, in memory",
}
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-weight: 600 } .note { fill: #59636e }
.paper { fill: #fff } .wsnd { fill: #2f6fde } .peer { fill: #98a1ab } line { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 } .paper { fill: #0d1117 } line { stroke: #e6edf3 }
}
"""


def _text(x: float, y: float, text: str, kind: str = "label") -> str:
    return f'<text x="{x:.1f}" y="{y}" class="{kind}">{escape(text)}</text>'


def _bar(result: Result, values: list[float], y: int, scale: float) -> list[str]:
    median = statistics.median(values)
    length = max(1, median * scale)
    least, most = BAR_LEFT + min(values) * scale, BAR_LEFT + max(values) * scale
    kind = "wsnd" if result.peer == "wsnd" else "peer"
    return [
        _text(MARGIN, y, NAMES.get(result.name, result.name)),
        f'<rect x="{BAR_LEFT}" y="{y - 13}" width="{length:.1f}" height="17" class="{kind}"/>',
        f'<line x1="{least:.1f}" x2="{most:.1f}" y1="{y - 4.5}" y2="{y - 4.5}"/>',
        _text(most + 8, y, figure(median)),
    ]


def svg(rows: Sequence[Row], caption: str) -> str | None:
    """None if no row that is charted has run."""
    parts, y = [], MARGIN // 2
    for row in rows:
        results = [result for result in row.results if result.peer in NAMES]
        if not results:
            continue
        results.sort(key=lambda result: list(NAMES).index(result.peer))
        for quantity, unit, meaning in CHARTED.get(row.name, ()):
            y += LINE
            parts.append(_text(MARGIN, y, f"{row.title}: {meaning}", "title"))
            series = [[value * unit for value in result.values(quantity)] for result in results]
            scale = BAR_WIDTH / max(map(max, series))
            for result, values in zip(results, series, strict=True):
                y += LINE
                parts += _bar(result, values, y, scale)
            y += LINE // 2
    if not parts:
        return None
    notes = (
        "The median, and a line from least to most. Each group has its own scale.",
        caption,
    )
    parts += [_text(MARGIN, y + 20 * number, note, "note") for number, note in enumerate(notes, 1)]
    height = y + 40 + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"',
            f'  viewBox="0 0 {WIDTH} {height}" role="img">',
            f"<title>wsnd beside other brokers</title><style>{STYLE}</style>",
            f'<rect width="{WIDTH}" height="{height}" rx="6" class="paper"/>',
            *parts,
            "</svg>\n",
        ]
    )
