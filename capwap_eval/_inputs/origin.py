"""Where an input came from and how it was read, for the line that says so and for joining it with the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from capwap_eval._inputs.naming import Names


@dataclass(frozen=True, eq=False)
class Origin:
    file: str | None = None  # its name alone, since reports are shared
    layout: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)  # by role
    notes: Sequence[str] = ()
    other_names: Sequence[Names] = ()  # further columns that name the images or the rows
    has_file_names: bool = False  # whether the ids are files' names, even without extensions
    blank_tail: int = 0

    def described(self, name: str, number: int, unit: str = "image") -> dict[str, Any]:
        """An entry of `Report.inputs`."""
        found = {"file": self.file, "layout": self.layout, "columns": dict(self.columns), f"{unit}s": number}
        return {"input": name, **found, "notes": list(self.notes)}


NOWHERE = Origin()
