"""Batches from torch's `default_collate`, which turns B lists of N texts into N tuples of B."""

from collections.abc import Mapping
from typing import Any

from capwap_eval._base.errors import InputError
from capwap_eval._inputs.reading import Reading


def refuse_collated(count: int, inputs: Mapping[str, Any], reading: Reading | None = None) -> None:
    """Where N is B, nothing else would show that each of the `count` captions has met other images' texts.

    Such a batch may also be right as it is, so with a `reading` it is only doubted.
    """
    for name, value in inputs.items():
        if isinstance(value, Mapping) and name in ("captions", "fields"):  # a batch of columns
            refuse_collated(count, {f"{name}[{column!r}]": cells for column, cells in value.items()}, reading)
        elif _may_be_transposed(value, count, pairs="qa_pairs" in name):
            problem = f"{name} holds tuples of {count}, as when torch's default_collate has transposed a batch."
            fix = (
                "Give a list for each caption, and not a tuple: write a collate_fn, or turn collated texts back with "
                "[list(each) for each in zip(*texts)]"
            )
            if reading is None or len(value) != count:
                raise InputError(f"{problem} {fix}.")
            reading.doubt(problem, "Each tuple is read as one caption's.", fix)


def _may_be_transposed(value: Any, count: int, pairs: bool) -> bool:
    if type(value) is not list or not value:
        return False
    if pairs:  # each (question, answer) becomes [questions, answers]
        slots = value if type(value[0]) is list else [value]
        return count > 1 and all(type(each) is list and _holds_texts(each, count) and _asks(each) for each in slots)
    if not _holds_texts(value, count):
        return False
    # One tuple repeated is a group of samples of one image, and a symmetric batch is right either way.
    return len(value) != count or (len(set(value)) > 1 and value != list(zip(*value, strict=True)))


def _holds_texts(items: list[Any], count: int) -> bool:
    return all(type(each) is tuple and len(each) == count and all(type(text) is str for text in each) for each in items)


def _asks(items: list[tuple[str, ...]]) -> bool:
    return len(items) == 2 and all(text.rstrip().endswith("?") for text in items[0])
