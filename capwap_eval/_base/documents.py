"""Reading the JSON formats that CapWAP itself writes: each has a name and a version, and a fault is named by place."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.version import __version__

Parsed = TypeVar("Parsed")


def read_versioned(
    document: Any,
    label: str,
    name: str,
    version: int,
    parse: "Callable[[Node], Parsed]",
    if_other: str,
    if_damaged: str,
) -> Parsed:
    """`if_other` follows the label where the document is something else; `if_damaged` is the fix for a fault."""
    if not isinstance(document, dict) or document.get("format") != name:
        raise InputError(f"{label} {if_other}")
    root = Node(document, "")
    try:
        if (found := root["format_version"].of(int)) > version:
            raise InputError(
                f"{label} has format version {found}, and CapWAP {__version__} reads up to {version}. Upgrade CapWAP."
            )
        root["format_version"].checked(found > 0)
        return parse(root)
    except _Damaged as error:
        raise InputError(f"{label} is damaged: {error}. {if_damaged}") from None


class _Damaged(Exception):
    pass


@dataclass
class Node:
    """A value of the document with its place, so that a fault can be named."""

    value: Any
    place: str

    def __getitem__(self, key: str) -> "Node":
        if key not in self.of(dict):
            raise _Damaged(f"{self.place}/{key} is missing")
        return Node(self.value[key], f"{self.place}/{key}")

    def of(self, *kinds: type) -> Any:
        return self.checked(type(self.value) in kinds)

    def checked(self, holds: object) -> Any:
        if not holds:
            raise _Damaged(f"{self.place} cannot be {show(self.value)}")
        return self.value

    def number(self) -> float:
        return float(self.checked(abs(self.of(int, float)) <= 1.7e308 and math.isfinite(self.value)))

    def items(self, length: int | None = None) -> "list[Node]":
        self.checked(length in (None, len(self.of(list))))
        return [Node(each, f"{self.place}/{index}") for index, each in enumerate(self.value)]
