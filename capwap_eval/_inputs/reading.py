"""How one run reads its inputs: the columns that the user chose, `extract` and `strict`."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from capwap_eval._base.disk import is_path, user_path
from capwap_eval._base.errors import InputError, did_you_mean, show, warn
from capwap_eval._inputs.dotted import MAX_PATH_LENGTH, MAX_PATH_STEPS
from capwap_eval._inputs.extraction import Extract, Extraction

ROLES = "image_id caption references question answers choices question_id qa_pairs objects image group rating".split()
_OTHER_SPELLINGS = {"captions": "caption", "reference": "references", "answer": "answers", "images": "image"}


@dataclass(eq=False)
class Reading:
    """The default reads texts as they are. It remembers what it has met, so each run has its own."""

    columns: Mapping[str, str] = field(default_factory=dict)
    extraction: Extraction = field(default_factory=Extraction)
    strict: bool = False
    found: set[str] = field(default_factory=set)  # the roles whose column some input has
    seen: dict[str, None] = field(default_factory=dict)  # the names of the inputs' columns, for messages
    _scored: dict[object, set[Any]] = field(default_factory=dict)
    _said: set[str] = field(default_factory=set)

    @classmethod
    def checked(
        cls, columns: Mapping[str, str] | None = None, extract: Extract | None = None, strict: bool = False
    ) -> "Reading":
        """From the arguments of those names. No `extract` means "auto"."""
        return cls(checked_columns(columns), Extraction.checked(extract), strict)

    @property
    def named_columns(self) -> set[str]:
        """Those that the user chose, or that a dotted path starts from."""
        return {column.partition(".")[0] for column in self.columns.values()}

    def check_columns(self, wanted: Collection[str] = (), roles: Collection[str] | None = None) -> None:
        """Once the inputs are read, refuse a choice that had no effect. `wanted` holds the fields that metrics use.

        `roles` limits the check to those whose input has been read.
        """
        known = {*ROLES, *wanted}
        for role, column in self.columns.items():
            if role not in known:
                raise InputError(
                    f"columns names the role {show(role)}, which no input has and no metric uses."
                    f"{did_you_mean(role, known)} Write ROLE=COLUMN, with one of: {', '.join(ROLES)}."
                )
            if role not in self.found and (roles is None or role in roles):
                raise InputError(
                    f"No input has the column {show(column)} for the {role}.{did_you_mean(column, self.seen)} "
                    f"They have {', '.join(map(show, list(self.seen)[:30])) or 'no columns'}. "
                    "Mend columns= or --columns."
                )

    def doubt(self, problem: str, outcome: str, fix: str) -> None:
        """Something has two readings. The usual one is taken, with a warning, unless the run is strict."""
        if self.strict:
            raise InputError(f"{problem} {fix}, or turn strict off.")
        self.warn_once(problem, f"{problem} {outcome} {fix}.")

    def warn_once(self, topic: str, message: str) -> None:
        """A reward reads a batch at every step."""
        if topic not in self._said:
            self._said.add(topic)
            warn(message)

    def note_scored(self, data: Any, columns: Collection[Any]) -> None:
        self._scored[_identity(data)] = set(columns)

    def scored_in(self, data: Any) -> Collection[Any]:
        """The columns of this input that are being scored, and so are not references."""
        return self._scored.get(_identity(data), ())


def checked_columns(columns: Any) -> dict[str, str]:
    if columns is None:
        return {}
    if not isinstance(columns, Mapping) or not all(isinstance(x, str) and x for pair in columns.items() for x in pair):
        raise InputError(f'columns is {show(columns)}. Give each role its column, as in {{"caption": "prediction"}}.')
    for role, column in columns.items():
        if len(column) > MAX_PATH_LENGTH or column.count(".") >= MAX_PATH_STEPS:
            raise InputError(
                f"The column for {show(role)} is {show(column)}; the limit for a path is {MAX_PATH_STEPS} steps and "
                f"{MAX_PATH_LENGTH:,} characters. Flatten the records."
            )
    return _by_role([(_OTHER_SPELLINGS.get(role) or role, column) for role, column in columns.items()])


def parse_columns(entries: Sequence[str] | None) -> dict[str, str] | None:
    """From a command line's ROLE=COLUMN entries."""
    for entry in entries or ():
        if "=" not in entry:
            raise InputError(f"--columns has {show(entry)}. Write ROLE=COLUMN, and name files before this flag.")
    return _by_role([entry.partition("=")[::2] for entry in entries]) if entries else None


def _by_role(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for role, column in pairs:
        if columns.setdefault(role, column) != column:
            raise InputError(f"Both {show(columns[role])} and {show(column)} are given as the {role}. Give one column.")
    return columns


def _identity(data: Any) -> object:
    return os.path.realpath(user_path(data)) if is_path(data) and "\0" not in os.fspath(data) else id(data)
