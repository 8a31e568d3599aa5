"""Where a column's scores and intervals lie on an axis of round numbers, in percent of the plot's width."""

import math
from itertools import count
from typing import Any

from capwap_eval._leaderboard.columns import ColumnView

MOST_TICKS = 6
AXIS_CHARACTERS = 30  # what fits across a phone
MARGIN = 1.5


def plot_of(column: ColumnView) -> dict[str, Any]:
    """Each row's low end, high end and value, best first and controls last; and each tick with its label."""
    spans = {
        row: [each * column.scale for each in (*(cell["interval"] or [cell["value"]] * 2), cell["value"])]
        for row, cell in column.cells.items()
    }
    ticks = axis(min(map(min, spans.values())), max(map(max, spans.values())), column.digits)
    low, high = min(ticks), max(ticks)

    def place(value: float) -> float:
        return round(MARGIN + (100 - 2 * MARGIN) * (value - low) / (high - low), 2)

    sign = 1 if column.direction == "lower" else -1
    order = sorted(spans, key=lambda row: (row not in column.systems, sign * spans[row][2]))
    return {
        "column": column,
        "rows": [(row, list(map(place, spans[row]))) for row in order],
        "ticks": [(place(value), label) for value, label in ticks.items()],
    }


def axis(low: float, high: float, digits: int) -> dict[float, str]:
    """Two or more round numbers that span the range, with their labels: as many as fit side by side."""
    high = max(high, low + max(10**-digits, abs(low) * 1e-9))
    least = math.floor(math.log10(high - low)) - 1
    steps = ((power, factor * 10.0**power) for power in count(least) for factor in (1, 2, 5))
    while True:
        power, step = next(steps)
        # Rounded, so that 0.3 / 0.1 does not earn a tick of its own.
        first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
        if last - first < MOST_TICKS:
            ticks = {each * step: f"{each * step:.{max(-power, 0)}f}" for each in range(first, last + 1)}
            # The outer labels lie inside the axis, so each takes the room of one and a half.
            if (1.5 * max(map(len, ticks.values())) + 1) * (len(ticks) - 1) <= AXIS_CHARACTERS:
                return ticks
            if len(ticks) <= 3:
                return {each * step: f"{each * step:.6g}" for each in (first, last)}
