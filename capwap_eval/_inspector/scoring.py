"""`score`, for the page: it also finds the pictures where no metric looks at them."""

import inspect
import os
from typing import Any

from capwap_eval._base.disk import check_writable, user_path
from capwap_eval._core.evaluator import Settings
from capwap_eval._core.score import report_on, score
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import Input
from capwap_eval._inspector.page import write_page
from capwap_eval._report.report import Report

_SETTINGS = ("reader", "device", "precision", "strict", "judge", "max_requests")


def score_with_pictures(captions: Input, **arguments: Any) -> Report:
    call = inspect.signature(score).bind(captions, **arguments)
    call.apply_defaults()
    given = call.arguments
    reading = Reading.checked(given["columns"], given["extract"], given["strict"])
    settings = Settings.checked(**{name: given[name] for name in _SETTINGS}, reading=reading)
    return report_on(captions, given, given["metrics"], settings, given["limit"], find_pictures=True)


def score_to_page(path: str | os.PathLike[str], captions: Input, **arguments: object) -> Report:
    """Score `captions` as `score` does with the same keyword `arguments`, and write the inspector's page to `path`.

    >>> score_to_page("page.html", {1: "a red sofa"}, metrics="length")
    Report({'length': 3.0})
    """
    check_writable(user_path(path))
    report = score_with_pictures(captions, **arguments)
    write_page(user_path(path), report)
    return report
