"""A reward's inputs, from the dataset columns that a trainer passes with each batch."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._inputs.columns import is_missing
from capwap_eval._inputs.dotted import follow

_OTHER_NAMES = {"image_id": ("image_ids",), "answers": ("answer",), "choices": ("options",)}


@dataclass
class DatasetColumns:
    """`chosen` columns must be there. The reward's own choices, which are `preferred`, may be meant for its files."""

    keywords: Mapping[str, Any]
    chosen: Mapping[str, str]
    preferred: Mapping[str, str]

    def inputs(self, wanted: Collection[str], own: Collection[str]) -> dict[str, Any]:
        """Where rows have ids, the inputs that the reward has for its `own` are used, unless a column was chosen."""
        ids = self._find("image_id")
        names = [name for name in wanted if name in self.chosen or name not in own or ids is None]
        found = {name: self._pictures() if name == "image" else self._find(name) for name in names}
        if "qa_pairs" in found and found["qa_pairs"] is None and "qa_pairs" not in own:
            found["qa_pairs"] = self._single_questions()
        return {name: cells for name, cells in (found | {"image_id": ids}).items() if cells is not None}

    def _find(self, role: str) -> Any:
        if role not in self.chosen:
            names = (self.preferred.get(role, role), role, *_OTHER_NAMES.get(role, ()))
            return next((cells for cells in map(self._cells, names) if cells is not None), None)
        if (cells := self._cells(self.chosen[role])) is None:
            present = [key for key, value in self.keywords.items() if isinstance(value, list)]
            raise InputError(
                f"The dataset has no column {show(self.chosen[role])} for {role}; it has {show(present)}. "
                "Mend columns=, and keep remove_unused_columns=False."
            )
        return cells

    def _cells(self, path: str) -> Any:
        head = path if path in self.keywords else next((key for key in self.keywords if path.startswith(f"{key}.")), "")
        cells = self.keywords.get(head)
        if cells is None or head == path:
            return cells
        return [follow(cell, path.removeprefix(f"{head}.").split(".")) for cell in cells]

    def _pictures(self) -> list[Any] | None:
        """TRL shows the model `images`, which has a list for each row, and `image` only where there is none."""
        single, several = self._find("image"), None if "image" in self.chosen else self._cells("images")
        if single is None or several is None:
            cells = several if single is None else single
        else:
            cells = [
                each if isinstance(each, list) and len(each) == 1 else one
                for one, each in zip(single, several, strict=True)
            ]
        return None if cells is None else [None if isinstance(each, list) and not each else each for each in cells]

    def _single_questions(self) -> list[Any] | None:
        """A dataset with one question a row."""
        questions, answers, choices = map(self._find, ("question", "answers", "choices"))
        if questions is None or answers is None:
            return None
        rows = zip(questions, answers, [None] * len(questions) if choices is None else choices, strict=True)
        return [
            None if is_missing(text) else [{"question": text, "answers": gold, "choices": options}]
            for text, gold, options in rows
        ]
