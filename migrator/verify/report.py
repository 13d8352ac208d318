"""A verdict as one HTML page that needs no script and no network."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

import numpy as np

from migrator.verify.compare import Verdict
from migrator.verify.tolerance import gaps

Points = Sequence[tuple[float, float]]

_WIDTH, _HEIGHT, _LEFT, _EDGE = 440, 170, 74, 22
_POINTS_DRAWN, _VARIABLES_DRAWN = 400, 60
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; color: #1c1c1c }
pre { background: #f3f3f3; padding: 1rem; white-space: pre-wrap }
h2 { font-size: 1rem; margin: 1.5rem 0 0 }
svg { width: 440px; max-width: 100%; font-size: 11px }
rect { fill: none; stroke: #ccc } polyline { fill: none; stroke-linecap: round; stroke-linejoin: round }
.before { stroke: #86b6e8; stroke-width: 5; color: #2a6db5 }
.after { stroke: #b34700; stroke-width: 1.5; color: #b34700 }
.gap { stroke: #1c1c1c; stroke-width: 1.5 }
"""


def report(verdict: Verdict, title: str) -> str:
    sections = []
    worst: dict[int, float] = {}
    for name, values in verdict.curves:
        values = [(old, new) for old, new in values if old.numbers.shape == new.numbers.shape and old.numbers.size]
        gap = [(old.step, float(gaps(old.numbers, new.numbers).max())) for old, new in values]
        for step, size in gap:
            worst[step] = max(size, worst.get(step, 0.0))
        if len(values) > 1 or any(size for _, size in gap):
            before = [(old.step, float(np.abs(old.numbers).mean())) for old, _ in values]
            after = [(old.step, float(np.abs(new.numbers).mean())) for old, new in values]
            charts = _chart("mean magnitude by step", before=before, after=after) + _chart(
                "difference by step", gap=gap
            )
            sections.append((max(size for _, size in gap), f"<h2>{escape(name)}</h2>{charts}"))
    sections.sort(key=lambda section: -section[0])
    body = [f"<h2>All variables</h2>{_chart('largest difference by step', gap=sorted(worst.items()))}"] if worst else []
    if verdict.printed:
        old_numbers, new_numbers = np.array(verdict.printed).T
        gap = list(enumerate(gaps(old_numbers, new_numbers)))
        curves = _chart("in the order printed", before=list(enumerate(old_numbers)), after=list(enumerate(new_numbers)))
        body.append(f"<h2>Printed numbers</h2>{curves}{_chart('difference', gap=gap)}")
    body += [section for _, section in sections[:_VARIABLES_DRAWN]]
    if len(sections) > _VARIABLES_DRAWN:
        body.append(f"<p>{len(sections) - _VARIABLES_DRAWN} variables with smaller differences are not drawn.</p>")
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{escape(title)}: {verdict.answer}</title>'
        f"<style>{_STYLE}</style>\n<h1>{escape(title)}: {verdict.answer}</h1><pre>{escape(str(verdict))}</pre>\n"
        '<p><b class="before">Before</b> is the wide line, <b class="after">after</b> the thin one.</p>\n'
        + "\n".join(body)
        + "\n</html>\n"
    )


def _chart(caption: str, **lines: Points) -> str:
    lines = {kind: _thinned([point for point in points if math.isfinite(point[1])]) for kind, points in lines.items()}
    points = [point for line in lines.values() for point in line]
    if not points:
        return ""
    (left, right), (low, high) = ((min(axis), max(axis)) for axis in zip(*points, strict=True))
    width, height = _WIDTH - _LEFT - _EDGE, _HEIGHT - 2 * _EDGE

    def place(x: float, y: float) -> str:
        across, up = (x - left) / ((right - left) or 1), (y - low) / ((high - low) or 1)
        return f"{_LEFT + across * width:.1f},{_EDGE + (1 - up) * height:.1f}"

    labels = (
        (_LEFT, 14, "start", caption),
        (_LEFT - 6, _EDGE + 8, "end", f"{high:.4g}"),
        (_LEFT - 6, _EDGE + height, "end", f"{low:.4g}"),
        (_LEFT, _HEIGHT - 7, "start", f"{left:g}"),
        (_LEFT + width, _HEIGHT - 7, "end", f"{right:g}"),
    )
    return "".join(
        [
            f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{caption}">',
            f'<rect x="{_LEFT}" y="{_EDGE}" width="{width}" height="{height}"/>',
            *(f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>' for x, y, anchor, text in labels),
            # The last point is given twice, so that a single one shows.
            *(
                f'<polyline class="{kind}" points="{" ".join(place(*point) for point in [*line, *line[-1:]])}"/>'
                for kind, line in lines.items()
            ),
            "</svg>",
        ]
    )


def _thinned(points: Points) -> Points:
    """The highest point of each stretch, so that no spike is lost."""
    stretch = math.ceil(len(points) / _POINTS_DRAWN) or 1
    return [max(points[at : at + stretch], key=lambda point: point[1]) for at in range(0, len(points), stretch)]
