"""Line two similar strings up. difflib takes quadratic time, which is minutes for the longest caption."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from more_itertools import map_reduce

ANCHORS = (32, 8, 3, 1)  # long runs are matched first, and then shorter ones between them


def align(text: str, source: str) -> list[int | None]:
    """For each character of `text`, its index in `source`, or None. The indices rise."""
    found: list[int | None] = [None] * len(text)

    def fill(start: int, end: int, source_start: int, source_end: int, anchors: Sequence[int]) -> None:
        if not anchors or start == end or source_start == source_end:
            return
        after, source_after = start, source_start
        for at, source_at, length in _runs(text[start:end], source[source_start:source_end], anchors[0]):
            at, source_at = start + at, source_start + source_at
            fill(after, at, source_after, source_at, anchors[1:])
            after, source_after = at + length, source_at + length
            found[at:after] = range(source_at, source_after)
        fill(after, end, source_after, source_end, anchors[1:])

    fill(0, len(text), 0, len(source), ANCHORS)
    return found


def _runs(text: str, source: str, shortest: int) -> Iterator[tuple[int, int, int]]:
    """Equal runs, as two starts and a length. Each is the one that skips least, which pays for the search."""
    starts = map_reduce(range(len(source) - shortest + 1), lambda start: source[start : start + shortest])
    at = source_at = 0
    while True:
        best: tuple[int, int, int] | None = None
        for start in range(at, len(text) - shortest + 1):
            if best and start - at >= best[0]:
                break
            matches = starts.get(text[start : start + shortest], [])
            if (index := bisect_left(matches, source_at)) < len(matches):
                nearest = (start - at + matches[index] - source_at, start, matches[index])
                best = min(best or nearest, nearest)
        if not best:
            return
        _, at, source_at = best
        while at < len(text) and source_at < len(source) and text[at] == source[source_at]:
            at, source_at = at + 1, source_at + 1
        yield best[1], best[2], at - best[1]
