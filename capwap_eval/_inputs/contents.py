"""What a file holds, whatever its format, before its columns are given their roles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Where = Callable[[int], str]  # an entry's place in its file, from its position

LINES = "one text a line"


@dataclass
class Contents:
    data: Any  # a list of entries, or one JSON document
    layout: str
    where: Where | None = None
    ids: Sequence[Any] | None = None  # where the entries were stored under their ids
    is_table: bool = False  # whether every cell came as text, and may have been through a spreadsheet
    blank_tail: int = 0  # blank lines at the end, which are empty texts only if another input is that long
    has_file_names: bool = False  # whether the ids are files' names, even without extensions
    starts: Sequence[int] = ()  # where each shard's entries start, and the last one's end

    def place(self, index: int) -> str:
        return self.where(index) if self.where else f"item {index + 1}"


def numbered(unit: str, numbers: Sequence[int]) -> Where:
    return lambda index: f"{unit} {numbers[index]}"
