"""Reach inside a record by a dotted path, such as response.body.choices.0.message.content."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from capwap_eval._inputs.printed import printed_value

MAX_PATH_STEPS = 100
MAX_PATH_LENGTH = 4096

_POSITION = re.compile(r"-?[0-9]{1,9}")


def follow(value: Any, steps: Sequence[str]) -> Any:
    """What is at the end of the path, or None. A step is a key, or a position in a list; a key may have dots too."""
    start = 0
    while start < len(steps):
        if isinstance(value, str):
            value = printed_value(value)
        if isinstance(value, Mapping):
            end = next((end for end in range(start + 1, len(steps) + 1) if ".".join(steps[start:end]) in value), None)
            if end is None:
                return None
            value, start = value[".".join(steps[start:end])], end
        elif _is_list(value) and _POSITION.fullmatch(steps[start]) and -len(value) <= int(steps[start]) < len(value):
            value, start = value[int(steps[start])], start + 1
        else:
            return None
    return value


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
