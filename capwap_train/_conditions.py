"""What a run was made under. Work under other conditions is never resumed, and never overwritten."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.documents import Document, read_versioned
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.parsing import read_document
from capwap_train._recipe.schema import Section

FORMAT, FORMAT_VERSION = "capwap-stage", 1
RECIPE, STAGE = "recipe.json", "stage.json"


class _StageFile(Document):
    conditions: dict[str, Any]


def read_conditions(folder: Path, work: Collection[str]) -> dict[str, Any] | None:
    """None where the folder has none of the files that would be `work`."""
    path, fix = folder / STAGE, _fix(folder)
    if not path.exists() or not any((folder / name).exists() for name in work):
        return None
    return read_versioned(read_document(path), str(path), FORMAT, FORMAT_VERSION, _StageFile, fix, fix).conditions


def write_conditions(folder: Path, conditions: Mapping[str, Any]) -> None:
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "conditions": conditions}
    write_atomically(folder / STAGE, [json.dumps(document, indent=2), "\n"])


def refuse_changes(
    folder: Path, before: Mapping[str, Any], now: Mapping[str, Any], digests: Collection[str] = ()
) -> None:
    """A key that an earlier release did not have counts as unchanged."""
    for key in sorted(before, key=lambda key: key == "the starting captioner"):
        if before[key] != now.get(key):
            change = f"was {show(before[key])} and is now {show(now.get(key))}"
            is_digest = key.startswith(("data.", "the ")) or key in digests
            raise InputError(
                f"{folder} holds other work: {key} {'has changed' if is_digest else change}. "
                f"Put it back to resume. Or: {_fix(folder)}"
            )


def record_recipe(recipe: Section, out: Path) -> None:
    write_atomically(out / RECIPE, [json.dumps(recipe.model_dump(), indent=2, default=os.fspath), "\n"])


def prefixed(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{key}": value for key, value in values.items()}


def _fix(folder: Path) -> str:
    return f"Choose another `out`, or delete {folder}."
