"""`score`, for the page: it also finds the pictures where no metric looks at them."""

from typing import Any

from capwap_eval._core.evaluator import Settings
from capwap_eval._core.score import report_on
from capwap_eval._inputs.reading import Reading
from capwap_eval._report.report import Report

_SETTINGS = ("reader", "device", "precision", "strict", "judge", "max_requests")


def score_with_pictures(captions: str, limit: int | None, **given: Any) -> Report:
    """`given` holds every other argument of `score`."""
    reading = Reading.checked(given["columns"], given["extract"], given["strict"])
    settings = Settings.checked(**{name: given[name] for name in _SETTINGS}, reading=reading)
    return report_on(captions, given, given["metrics"], settings, limit, find_pictures=True)
