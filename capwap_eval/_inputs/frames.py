"""Python objects as contents: data frames and datasets too, without importing their libraries."""

import dataclasses
from collections.abc import Mapping, Set
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._inputs.columns import as_list
from capwap_eval._inputs.contents import Contents


def from_python(data: Any, label: str) -> Contents:
    if hasattr(data, "iloc") and data.ndim == 1 and _has_id_index(data):
        return Contents(list(data), "a series by image id", ids=list(data.index))
    layout, data = _plain(data, label)
    if isinstance(data, Mapping):
        return Contents(data, "a mapping")
    entries = as_list(data)
    if entries is None or isinstance(data, Set):
        raise InputError(f"{label} is {show(data)}. Give a path, a mapping by image id, records or a list.")
    return Contents(entries, layout)


def _plain(data: Any, label: str) -> tuple[str, Any]:
    if type(data).__name__ in ("DatasetDict", "IterableDatasetDict"):
        raise InputError(f"{label} holds several splits ({', '.join(map(str, data))}). Pass one of them.")
    if hasattr(data, "cast_column"):  # a Hugging Face dataset, whose photographs are to stay undecoded
        for name, feature in (data.features or {}).items():
            if type(feature).__name__ == "Image":
                data = data.cast_column(name, dataclasses.replace(feature, decode=False))
        return "a dataset", data.with_format(None)
    if hasattr(data, "iloc") and data.ndim == 2:
        if _has_id_index(data) and "image_id" not in data.columns:
            data = data.reset_index(names=data.index.name or ("image_id" if data.index.nlevels == 1 else None))
        return "a data frame", data.to_dict("records")
    for method in ("to_dicts", "to_pylist"):  # Polars, Arrow
        if hasattr(data, method):
            return "a data frame", getattr(data, method)()
    return "a list", data


def _has_id_index(data: Any) -> bool:
    """An unnamed pandas index of integers is left over from filtering or sorting; any other holds the ids."""
    return bool(data.index.names != [None] or data.index.dtype.kind not in "iu")
