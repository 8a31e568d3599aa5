"""The sample of images that `limit` takes. It depends on their ids alone, so it is the same for every system."""

import hashlib
import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Integral

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import image_key
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.captions import Captions


def check_limit(limit: object) -> None:
    if limit is not None and (isinstance(limit, bool) or not isinstance(limit, Integral) or int(limit) < 1):
        raise InputError(f"limit is {show(limit)}. Give the number of images to score: 1 or more.")


def sample_of(keys: Collection[str], limit: int) -> set[str]:
    names = {key: image_key(key.replace("\\", "/").rpartition("/")[2]) for key in keys}  # one system may add a folder
    names = names if len(set(names.values())) == len(keys) else {key: key for key in keys}
    return set(heapq.nsmallest(limit, keys, key=lambda key: hashlib.sha256(f"limit {names[key]}".encode()).digest()))


def sampled(
    systems: Sequence[Captions], tables: Mapping[str, ByImage], limit: int | None
) -> tuple[list[Captions], dict[str, ByImage]]:
    """Images that are passed over leave the tables too, so that they are not reported as lacking captions."""
    keys = {item.key for each in systems for item in each.items}
    if limit is None or limit >= len(keys):
        return list(systems), dict(tables)
    kept = sample_of(keys, int(limit))
    cut = {}
    for name, table in tables.items():
        values = {key: value for key, value in table.values.items() if key in kept or key not in keys}
        if not kept & values.keys() and keys & table.values.keys():
            raise InputError(f"None of the {limit:,} images in the sample is in {table.label}. Raise the limit.")
        cut[name] = replace(table, values=values)
    return [replace(each, items=[item for item in each.items if item.key in kept]) for each in systems], cut
