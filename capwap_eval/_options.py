"""Metric specs such as `qa_f1:no_answer_threshold=2`: parsing, typing and comparing them."""

import inspect
import math
import re
import types
import typing
from collections.abc import Collection, Hashable, Mapping
from pathlib import Path
from typing import Any

from capwap_eval._errors import InputError, did_you_mean, show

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
    return name, frozenset((key, _guess(text)) for key, text in options.items())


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


def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function, eval_str=True)
    except (NameError, AttributeError):  # an annotation that exists only for type checkers
        return inspect.signature(function)


def option_parameters(kind: Any) -> dict[str, inspect.Parameter]:
    """The options of a metric class, by name."""
    parameters = list(signature_of(kind.__init__).parameters.values())[1:]
    return {each.name: each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}


def bound_options(kind: type, args: tuple[Any, ...], options: Mapping[str, Any]) -> dict[str, Any]:
    """Every option of an instance made with these arguments, defaults included."""
    parameters = option_parameters(kind)
    defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
    return {**defaults, **dict(zip(parameters, args, strict=False)), **options}


def typed_options(spec: str, kind: type, options: Mapping[str, str]) -> dict[str, Any]:
    """Convert a spec's options to the types that the metric declares."""
    parameters = option_parameters(kind)
    for key in options.keys() - parameters.keys():
        known = f"Its options are: {', '.join(parameters)}." if parameters else "It takes no options."
        raise InputError(f"{show(spec)} has no option {key!r}.{did_you_mean(key, parameters)} {known}")
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in options:
            raise InputError(f"{show(spec)} needs the option {key!r}. Add it after a colon: {key}=VALUE.")
    return {key: _convert(spec, parameters[key], text) for key, text in options.items()}


def _convert(spec: str, parameter: inspect.Parameter, text: str) -> Any:
    declared = parameter.annotation
    if declared is parameter.empty or isinstance(declared, str):
        declared = type(parameter.default) if isinstance(parameter.default, bool | str) else Any
    is_union = typing.get_origin(declared) in (typing.Union, types.UnionType)
    kinds = typing.get_args(declared) if is_union else (declared,)
    guess = _guess(text)
    is_number = type(guess) in (int, float)
    choices = [
        choice for kind in kinds if typing.get_origin(kind) is typing.Literal for choice in typing.get_args(kind)
    ]
    for choice in choices:
        if choice in (text, guess):
            return choice
    if types.NoneType in kinds and text.lower() == "none":
        return None
    if Any in kinds or (bool in kinds and isinstance(guess, bool)):
        return guess
    if int in kinds and is_number and guess == int(guess):
        return int(guess)
    if float in kinds and is_number:
        return float(guess)
    if str in kinds or Path in kinds:
        return text if str in kinds else Path(text)
    words = {bool: "true or false", int: "a whole number", float: "a finite number"}
    allowed = [*map(repr, choices), *(words[kind] for kind in kinds if kind in words)]
    expected = " or ".join(allowed) or "set in Python, on a metric object"
    raise InputError(f"In {show(spec)}, {parameter.name} must be {expected}, not {show(text)}.")


def _guess(text: str) -> Any:
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    for kind in (int, float):
        try:
            if math.isfinite(number := kind(text)):
                return number
        except (ValueError, OverflowError):
            continue
    return text
