"""Metric specs such as `qa_f1:no_answer_threshold=2`: parsing, writing and comparing them."""

import math
import re
from collections.abc import Collection, Hashable, Mapping
from typing import Any

from capwap_eval._base.errors import InputError, show

_OPTION = re.compile(r'\s*(\w+)\s*=\s*(?:"([^"]*)"\s*|([^,"]*))(?:,|\Z)')
_BOOLEANS = {"true": True, "false": False}
_VALUES = re.compile(r"=.*", re.DOTALL)
_SECRET_NAME = re.compile(
    r"""(?:.*_)? (?: (?:api|access|auth|secret|private|subscription)_?key
                   | (?:api|access|auth|bearer|hf|hub|refresh|session)_?token
                   | secret | password | passwd | credentials? | authorization )""",
    re.VERBOSE | re.IGNORECASE,
)
_CREDENTIAL = re.compile(r"(?:sk-|hf_|ghp_)\S+|(?=.*[0-9])[A-Za-z0-9.+=-]{16,}")

HIDDEN = "***"


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """Split a spec into the metric's name and its options, still as text."""
    name, _, rest = spec.partition(":")
    if "=" in name:
        raise InputError(f"Cannot read {shown_spec(spec)}. Put a colon after the metric's name: name:key=value.")
    options: dict[str, str] = {}
    rest, position = rest.strip(), 0
    while position < len(rest):
        match = _OPTION.match(rest, position)
        if not match:
            raise InputError(
                f"Cannot read option {len(options) + 1} of {shown_spec(spec)}. "
                "Write name:key=value,key=value, with double quotes round a value that has a comma."
            )
        key, quoted, bare = match.groups()
        if key in options:
            raise InputError(f"{shown_spec(spec)} sets {key!r} twice. Keep one.")
        options[key] = bare.strip() if quoted is None else quoted
        position = match.end()
    return name.strip(), options


def shown_spec(spec: object) -> str:
    """For a message: the spec up to its first value, since any value may be a secret, under a mistyped name too."""
    return show(_VALUES.sub("=...", str(spec)) if "=" in str(spec) else spec)


def looks_secret(name: str, value: object) -> bool:
    """A `token` may be a word and a `key` a column, so under names like those the value decides."""
    if name.lower().rpartition("_")[2] in ("key", "token") and _CREDENTIAL.fullmatch(str(value)):
        return True
    return _SECRET_NAME.fullmatch(name) is not None and str(value).lower() not in _BOOLEANS


def spec_identity(spec: str) -> Hashable:
    """Equal for specs that differ only in spacing, the order of options, the spelling of a number, or an API key."""
    try:
        name, options = parse_spec(spec)
    except InputError:
        return spec
    return name, frozenset((key, parse_value(text)) for key, text in options.items() if not looks_secret(key, text))


def find_key(spec: str, keys: Collection[str]) -> str:
    """The key that names the same metric as the spec, however either is spelt."""
    if spec in keys:
        return spec
    for key in keys if isinstance(spec, str) else ():
        if spec_identity(key) == spec_identity(spec):
            return key
    raise KeyError(f"{shown_spec(spec)} is not among the metrics: {', '.join(keys)}")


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
