"""Score one system's captions."""

from typing import Any

from capwap_eval._core.measured import Measured
from capwap_eval._core.scoring import Inputs, Scoring, Settings, available_inputs
from capwap_eval._core.selection import load_metrics, select_defaults
from capwap_eval._inputs.captions import load_some_captions
from capwap_eval._report.report import Report


def score(
    captions: Any,
    qa_pairs: Any = None,
    *,
    references: Any = None,
    objects: Any = None,
    images: Any = None,
    train_captions: Any = None,
    fields: Any = None,
    metrics: Any = None,
    reader: Any = None,
    device: Any = None,
    precision: str = "fp32",
    strict: bool = False,
) -> Report:
    """Score captions, and return a report.

    Each input is a path, a mapping by image id, records, or a list that lines up with the captions. `metrics` is a
    spec, a preset, a function or a `Metric`; a list of those; or a mapping from column names to them. None picks what
    the inputs allow. `strict` refuses inputs that cover different images, or hold items that cannot be used.

    Raises InputError for bad input, SetupError where something must be installed, and PluginError for a faulty metric.
    """
    settings = Settings.checked(reader, device, precision, strict)
    named = None if metrics is None else load_metrics(metrics)  # before any file is read, so that a typo fails at once
    loaded = load_some_captions(captions)
    given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "images": images, "fields": fields}
    given["train_captions"] = train_captions
    available = available_inputs(loaded, given)
    chosen = named or select_defaults(available)
    scoring = Scoring(loaded, Inputs(given, chosen, available, settings))
    prepared = scoring.prepare(chosen, were_named=named is not None)
    columns = {key: scoring.measure(key, metric) for key, metric in prepared.items()}
    return Report(Measured(loaded.items, scoring.examples, columns, scoring.coverage))
