"""Metric specs as a run folder holds them: without their secret options."""

from collections.abc import Mapping
from typing import Any

from capwap_eval._base.errors import CLEAR_ERRORS
from capwap_eval.toolkit import load_metrics

SPEC_KEYS = ("select", "reward", "filter")


def stored_spec(spec: str) -> str:
    try:
        return next(iter(load_metrics(spec))) if "=" in spec else spec
    except CLEAR_ERRORS:  # a stage that is not run may name a metric that cannot be made here
        return spec.partition("=")[0].partition(":")[0]


def stored_specs(key: str, value: Any) -> Any:
    """The same for whatever a dotted key of a recipe holds."""
    if key.rpartition(".")[2] not in SPEC_KEYS:
        return value
    if isinstance(value, Mapping):
        return {stored_spec(spec): weight for spec, weight in value.items()}
    return stored_spec(value) if isinstance(value, str) else value
