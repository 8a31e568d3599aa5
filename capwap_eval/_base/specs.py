"""Metric specs such as `qa_f1:no_answer_threshold=2`: parsing, writing and comparing them."""

import math
import re
from collections.abc import Collection, Hashable, Mapping
from typing import Any

from capwap_eval._base.errors import InputError, show

_OPTION = re.compile(r'\s*(\w+)\s*=\s*(?:"([^"]*)"\s*|([^,"]*))(?:,|\Z)')
_BOOLEANS = {"true": True, "false": False}


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """Split a spec into the metric's name and its options, still as text."""
    name, _, rest = spec.partition(":")
    options: dict[str, str] = {}
    rest, position = rest.strip(), 0
    while position < len(rest):
        match = _OPTION.match(rest, position)
        if not match:
            raise InputError(
                f"Cannot read the options of {show(spec)} at {show(rest[position:])}. "
                "Write name:key=value,key=value, with double quotes round a value that has a comma."
            )
        key, quoted, bare = match.groups()
        if key in options:
            raise InputError(f"{show(spec)} sets {key!r} twice. Keep one.")
        options[key] = bare.strip() if quoted is None else quoted
        position = match.end()
    return name.strip(), options


def spec_identity(spec: str) -> Hashable:
    """Equal for specs that differ only in spacing, the order of options or the spelling of a number."""
    try:
        name, options = parse_spec(spec)
    except InputError:
        return spec
    return name, frozenset((key, parse_value(text)) for key, text in options.items())


def find_key(spec: str, keys: Collection[str]) -> str:
    """The key that names the same metric as the spec, however either is spelt."""
    if spec in keys:
        return spec
    for key in keys if isinstance(spec, str) else ():
        if spec_identity(key) == spec_identity(spec):
            return key
    raise KeyError(f"{show(spec)} is not among the metrics: {', '.join(keys)}")


def format_spec(name: str, options: Mapping[str, Any]) -> str:
    texts = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in options.items()}
    pairs = [f'{key}="{text}"' if "," in text else f"{key}={text}" for key, text in texts.items()]
    return f"{name}:{','.join(pairs)}" if pairs else name


def parse_value(text: str) -> Any:
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    for kind in (int, float):
        try:
            if math.isfinite(number := kind(text)):
                return number
        except (ValueError, OverflowError):
            continue
    return text
