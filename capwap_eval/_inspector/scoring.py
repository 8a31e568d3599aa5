"""`score`, for the page: it also finds the pictures where no metric looks at them."""

from typing import Any

from capwap_eval._core.caption_set import CaptionSet
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.selection import default_metrics, inputs_of, load_metrics
from capwap_eval._inputs.assembly import load_tables
from capwap_eval._inputs.captions import load_some_captions
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sampling import check_limit
from capwap_eval._inputs.suspicions import warn_of_mix_ups
from capwap_eval._report.report import Report

_SETTINGS = ("reader", "device", "precision", "strict", "judge", "max_requests")


def score_with_pictures(captions: str, limit: int | None, **given: Any) -> Report:
    """`given` holds every other argument of `score`."""
    reading = Reading.checked(given["columns"], given["extract"], given["strict"])
    settings = Settings.checked(**{name: given[name] for name in _SETTINGS}, reading=reading)
    check_limit(limit)
    named = None if given["metrics"] is None else load_metrics(given["metrics"])
    loaded = load_some_captions(captions, reading)
    metrics = named or default_metrics(given, loaded.items, given["judge"])
    pictures = load_tables({"images": given["images"]}, ["image"], reading)
    evaluator = Evaluator.load(metrics, given | {"images": None}, settings, pictures)
    reading.check_columns(inputs_of(metrics.values()))
    evaluator, [loaded] = evaluator.linked([loaded], limit)
    whole = CaptionSet(evaluator, loaded)
    warn_of_mix_ups(loaded, whole.examples, evaluator.needs, reading)
    evaluator.prepare(whole.corpus, drop_refusing=named is None)
    measured = whole.measure(evaluator)
    settings.chat_models.warn_if_unused()
    return Report(measured, evaluator.read)
