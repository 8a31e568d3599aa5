"""A metric's options, which are the parameters of its constructor, and their types."""

import inspect
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import InputError, did_you_mean, show
from capwap_eval._base.specs import parse_value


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
    guess = parse_value(text)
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
