"""What to score, from the command line and from a TOML file. A flag overrides the file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError, chosen_from, errors_about, show
from capwap_eval._base.parsing import read_toml
from capwap_eval._base.tables import printable
from capwap_eval._core.chat_models import check_max_requests
from capwap_eval._inputs.extraction import Extraction
from capwap_eval._inputs.reading import checked_columns
from capwap_eval._inputs.sampling import check_limit
from capwap_eval._inputs.systems import named_files
from capwap_eval._models.reader.loading import ReaderChoice

MAX_SYSTEMS = 100

_INPUTS = ("references", "objects", "images", "train_captions", "fields")
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys((*_INPUTS, "out"), ((str,), "a path in quotes")),
    "references": ((str, list), "a path in quotes, or a list of them"),
    **dict.fromkeys(("title", "reader", "judge", "device", "precision", "extract"), ((str,), "text in quotes")),
    "columns": ((dict,), 'a table from roles to columns, such as {caption = "prediction"}'),
    "limit": ((int,), "a number of images"),
    "max_requests": ((int,), "a number of requests"),
    **dict.fromkeys(("strict", "common_images"), ((bool,), "true or false")),
    **dict.fromkeys(("systems", "questions"), ((str, list, dict), "a list of paths, or a table from names to paths")),
    "metrics": ((str, list, dict), "a list of metrics, or a table from names to metrics"),
    "control": ((str, list), '"all", "none" or a list of systems'),
}
_CHECKS: dict[str, Any] = {
    "columns": checked_columns,
    "extract": Extraction.checked,
    "limit": check_limit,
    "max_requests": check_max_requests,
}


@dataclass
class Plan:
    out: Path
    systems: dict[str, Path | dict[str, Path]] = field(default_factory=dict)
    """Each one's captions, or its captions for each question set."""
    questions: dict[str, Path] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)
    metrics: Any = None
    control: list[str] | None = None
    title: str = "Caption leaderboard"
    common_images: bool = False
    strict: bool = False
    reader: ReaderChoice | None = None
    judge: str | None = None
    max_requests: int | None = None
    device: str | None = None
    precision: str = "fp32"
    columns: dict[str, str] | None = None
    extract: str | None = None
    limit: int | None = None

    def files(self) -> Iterator[tuple[str, Path | None]]:
        for captions in self.systems.values():
            paths = captions.values() if isinstance(captions, dict) else [captions]
            yield from (("captions", path) for path in paths)
        yield from (("questions", path) for path in self.questions.values())
        for name, given in self.inputs.items():
            yield from ((name.replace("_", " "), path) for path in (given if isinstance(given, list) else [given]))


def make_plan(captions: Sequence[str], overrides: Mapping[str, Any]) -> Plan:
    """`captions` are [NAME=]FILE entries, and at most one plan. An empty override leaves the plan's setting."""
    files = [entry for entry in captions if entry.lower().endswith(".toml")]
    if len(files) > 1:
        raise InputError(f"Both {files[0]} and {files[1]} are plans. Give one.")
    settings = _read_plan(user_path(files[0])) if files else {}
    flags = {name: value for name in _KINDS if (value := overrides.get(name))}
    if overrides.get("max_requests") == 0:
        flags["max_requests"] = 0
    if "columns" in flags:
        flags["columns"] = checked_columns(settings.get("columns")) | checked_columns(flags["columns"])
    check_limit(overrides.get("limit"))
    is_path = {name: name in (*_INPUTS, "out") and isinstance(value, str) for name, value in flags.items()}
    settings |= {name: user_path(value) if is_path[name] else value for name, value in flags.items()}
    if "questions" in flags:
        settings["questions"] = named_files(flags["questions"], "question set")
    added = named_files([entry for entry in captions if entry not in files], "system")
    if twice := added.keys() & settings.get("systems", {}).keys():
        raise InputError(f"{files[0]} already has a system called {show(min(twice))}. Name the other: NAME=FILE.")
    settings["systems"] = settings.get("systems", {}) | added
    if not settings["systems"]:
        raise InputError(f"{files[0]} names no system. Add a [systems] table, or give caption files after it.")
    if "out" not in settings:
        raise InputError("The leaderboard needs a folder. Pass --out DIR.")
    inputs = {name: settings.pop(name, None) for name in _INPUTS}
    return _checked(Plan(inputs=inputs, **settings))


def _read_plan(path: Path) -> dict[str, Any]:
    document = read_toml(path, "a plan")
    with errors_about(path):
        settings = {chosen_from(_KINDS, key.replace("-", "_"), "setting"): value for key, value in document.items()}
        return {name: _setting(name, value, path.parent) for name, value in settings.items()}


def _setting(name: str, value: Any, folder: Path) -> Any:
    kinds, expected = _KINDS[name]
    if not isinstance(value, kinds) or (isinstance(value, list) and not all(isinstance(each, str) for each in value)):
        raise InputError(f"{name} is {show(value)}. Give {expected}.")
    if name == "references" and isinstance(value, list):
        return [folder / user_path(each) for each in value] or None
    if isinstance(value, str) and list in kinds and name != "references":
        value = [value]
    if name in _CHECKS:
        _CHECKS[name](value)
    if name in ("systems", "questions"):
        if isinstance(value, list):
            return named_files(value, "system" if name == "systems" else "question set", folder)
        return _paths(name, value, folder, nested=name == "systems")
    if name in ("reader", "judge") and value and "://" not in value and (folder / value).is_dir():
        return str(folder / value)
    return folder / user_path(value) if name in (*_INPUTS, "out") else value


def _paths(place: str, table: Mapping[str, Any], folder: Path, nested: bool) -> dict[str, Any]:
    paths: dict[str, Any] = {}
    for name, value in table.items():
        if nested and isinstance(value, dict):
            paths[printable(name)] = _paths(f"{place}.{name}", value, folder, nested=False)
        elif isinstance(value, str) and name.strip():
            paths[printable(name)] = folder / user_path(value)
        else:
            raise InputError(
                f"in [{place}], {show(name)} is {show(value)}. Give a name and a path in quotes. "
                "Other settings go above the first table."
            )
    return paths


def _checked(plan: Plan) -> Plan:
    if len(plan.systems) > MAX_SYSTEMS:
        raise InputError(f"There are {len(plan.systems):,} systems; the limit is {MAX_SYSTEMS}. Give fewer.")
    for name, captions in plan.systems.items():
        if isinstance(captions, dict) and (not captions or captions.keys() != plan.questions.keys()):
            raise InputError(
                f"The system {show(name)} has captions for {show(list(captions))}, but the question sets are "
                f"{show(list(plan.questions))}. Give one file, or one for each set. A name with a dot goes in quotes."
            )
    if plan.control in (["all"], ["none"]):
        plan.control = list(plan.systems) if plan.control == ["all"] else []
    for name in plan.control or ():
        chosen_from(plan.systems, name, "system")
    return plan
