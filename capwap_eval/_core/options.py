"""A metric's options, which are the parameters of its constructor, and their types."""

import inspect
import re
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import InputError, did_you_mean, show
from capwap_eval._base.specs import HIDDEN, looks_secret, parse_spec, parse_value

_MARKED_SECRET = re.compile(r"""Annotated\[.*["']secret["']""")  # as text, since an annotation may be left as text


def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function, eval_str=True)
    except (NameError, AttributeError):  # an annotation that exists only for type checkers
        return inspect.signature(function)


def option_parameters(kind: Any) -> dict[str, inspect.Parameter]:
    """The options of a metric class, by name, to show to users. A secret's default is hidden."""
    return {
        name: each.replace(default=HIDDEN) if _has_secret_default(each) else each
        for name, each in _parameters(kind).items()
    }


def secret_options(kind: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are declared as `Annotated[str, "secret"]`, or have a name such as api_key."""
    marked = {name for name, each in _parameters(kind).items() if _MARKED_SECRET.search(str(each.annotation))}
    return {name: value for name, value in options.items() if name in marked or looks_secret(name, value)}


def _has_secret_default(parameter: inspect.Parameter) -> bool:
    is_secret = _MARKED_SECRET.search(str(parameter.annotation)) or looks_secret(parameter.name, parameter.default)
    return bool(is_secret and parameter.default is not parameter.empty and parameter.default)


def _parameters(kind: Any) -> dict[str, inspect.Parameter]:
    parameters = list(signature_of(kind.__init__).parameters.values())[1:]
    return {each.name: each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}


def bound_options(kind: type, args: tuple[Any, ...], options: Mapping[str, Any]) -> dict[str, Any]:
    """Every option of an instance made with these arguments, defaults included."""
    parameters = _parameters(kind)
    defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
    return {**defaults, **dict(zip(parameters, args, strict=False)), **options}


def typed_options(spec: str, kind: type) -> dict[str, Any]:
    """Convert a spec's options to the types that the metric declares."""
    parameters, (name, options) = _parameters(kind), parse_spec(spec)
    secrets = secret_options(kind, options)
    for key in options.keys() - parameters.keys():
        known = f"Its options are: {', '.join(parameters)}." if parameters else "It takes no options."
        raise InputError(f"{show(name)} has no option {key!r}.{did_you_mean(key, parameters)} {known}")
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in options:
            raise InputError(f"{show(name)} needs the option {key!r}. Add it after a colon: {key}=VALUE.")
    return {key: _convert(name, parameters[key], text, key in secrets) for key, text in options.items()}


def _convert(metric: str, parameter: inspect.Parameter, text: str, is_secret: bool) -> Any:
    declared = parameter.annotation
    if declared is parameter.empty or isinstance(declared, str):
        declared = type(parameter.default) if isinstance(parameter.default, bool | str) else Any
    kinds = _kinds(declared)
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
    given = HIDDEN if is_secret else show(text)
    raise InputError(f"In {show(metric)}, {parameter.name} must be {expected}, not {given}.")


def _kinds(declared: Any) -> list[Any]:
    """The types that an annotation allows."""
    origin, members = typing.get_origin(declared), typing.get_args(declared)
    if origin is typing.Annotated:
        return _kinds(members[0])
    if origin in (typing.Union, types.UnionType):
        return [kind for member in members for kind in _kinds(member)]
    return [declared]
