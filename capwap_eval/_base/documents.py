"""Checks the JSON files that CapWAP itself writes, each with a format's name and version, against pydantic models.

pydantic is slow to import, so capwap_eval imports this module and the models only when it reads such a file.
"""

from contextlib import suppress
from typing import Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, PositiveInt, ValidationError, create_model

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.version import __version__

Parsed = TypeVar("Parsed", bound=BaseModel)


class Document(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Header(Document):
    format_version: PositiveInt


class _WrongValueError(ValueError):
    """Its arguments are the keys that lead to the value."""


def check(holds: object, *keys: str | int) -> None:
    """In a model's validator, refuse the value that these keys lead to unless the condition holds."""
    if not holds:
        raise _WrongValueError(*keys)


def with_keys(**types: Any) -> AfterValidator:
    """For a dict that must have these keys, and is kept as it was written."""
    fields: dict[str, Any] = {name: (kind, ...) for name, kind in types.items()}
    model = create_model("Keys", __base__=Document, **fields)
    return AfterValidator(lambda value: model.model_validate(value) and value)


def read_versioned(
    document: Any, label: str, name: str, version: int, model: type[Parsed], other: str, fix: str, context: Any = None
) -> Parsed:
    """`other` follows the label where the document is something else, and `fix` where it is damaged."""
    if not isinstance(document, dict) or document.get("format") != name:
        raise InputError(f"{label} {other}")
    try:
        if (found := _Header.model_validate(document).format_version) > version:
            raise InputError(
                f"{label} has format version {found}, and CapWAP {__version__} reads up to {version}. Upgrade CapWAP."
            )
        return model.model_validate(document, context=context)
    except ValidationError as error:
        raise InputError(f"{label} is damaged: {_first_fault(error, document)}. {fix}") from None


def _first_fault(error: ValidationError, value: Any) -> str:
    fault = error.errors(include_url=False)[0]
    keys, cause = fault["loc"], fault.get("ctx", {}).get("error")
    if isinstance(cause, _WrongValueError):
        keys += cause.args
    elif isinstance(cause, ValueError):
        return str(cause)
    place = ""
    for key in keys:
        with suppress(LookupError, TypeError):  # pydantic also names the member of a union that it tried
            value, place = value[key], f"{place}/{key}"
    return f"{place}/{keys[-1]} is missing" if fault["type"] == "missing" else f"{place} cannot be {show(value)}"
