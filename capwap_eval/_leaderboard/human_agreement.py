"""The measured agreement of the built-in metrics with people, from benchmarks/agreement/human_ratings.py."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def agreement_of(signature: Mapping[str, Any]) -> dict[str, Any]:
    """By set of ratings. Empty unless it was measured with this version, these options and this model."""
    return next((each["sets"] for each in _measured() if _identity(each["settings"]) == _identity(signature)), {})


@functools.cache
def _measured() -> list[dict[str, Any]]:
    return list(json.loads(Path(__file__).with_name("agreement.json").read_text(encoding="utf-8"))["metrics"])


def _identity(settings: Mapping[str, Any]) -> list[Any]:
    reader = settings.get("reader", {})  # at any precision
    return [*map(settings.get, ("metric", "version", "options", "provenance")), *map(reader.get, ("model", "revision"))]
