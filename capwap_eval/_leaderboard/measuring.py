"""Fill the cells, from the cache where it has them. A cell that fails costs no other.

The fault of a judge is no cell's own, and ends the run.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from more_itertools import map_reduce

from capwap_eval._base.errors import CLEAR_ERRORS, InputError, PluginError, counted, warn
from capwap_eval._base.progress import announce
from capwap_eval._core.caption_set import CaptionSet, measure_together
from capwap_eval._core.contract import Metric, inputs_named
from capwap_eval._core.evaluator import Evaluator
from capwap_eval._core.signature import settings_of
from capwap_eval._inputs.annotations import caption_group
from capwap_eval._leaderboard.cache import digest_of, load_entry, save_entry
from capwap_eval._leaderboard.cells import Cell, cell_of
from capwap_eval._leaderboard.tasks import Task


@dataclass
class Column:
    name: str
    key: str
    metric: Metric
    task: Task
    cells: dict[str, Cell] = field(default_factory=dict)
    failures: dict[str, Exception] = field(default_factory=dict)  # by row, as the cells are
    is_judged: bool = False  # whether it asks a chat model


def measure(tasks: list[Task], folder: Path, were_named: bool) -> list[Column]:
    several = sum(task.questions is not None for task in tasks) > 1
    wanted = [
        Column(f"{task.questions}/{key}" if several and task.questions else key, key, metric, task)
        for task in tasks
        for key, metric in task.evaluator.metrics.items()
    ]
    columns = [column for column in wanted if _is_kept(column, were_named)]
    for column in columns:
        if column.is_judged or "image" in inputs_named(column.metric):
            _fill_together(column, folder)
    for task in tasks:
        for number, (row, system) in enumerate(task.rows.items(), start=1):
            label = f"{row} ({number} of {len(task.rows)})" + (f" on {task.questions}" if task.questions else "")
            _fill(row, label, system, [each for each in columns if each.task is task], folder)
    for column in columns:
        column.cells = {row: column.cells[row] for row in column.task.rows if row in column.cells}
    if not any(column.cells for column in columns):
        raise next(failure for column in wanted for failure in column.failures.values())
    return columns


def _is_kept(column: Column, were_named: bool) -> bool:
    """Prepare it once before any work, so that a missing program or model is reported at once."""
    system = next(iter(column.task.rows.values()))
    chat_models = column.task.evaluator.settings.chat_models
    asked_before = chat_models.times_asked
    try:
        settings_of(column.key, _prepared(column, system).metrics[column.key], system.corpus)
    except CLEAR_ERRORS as error:
        if chat_models.times_asked > asked_before and not isinstance(error, PluginError):
            raise
        column.failures = dict.fromkeys(column.task.rows, error)
        warn(f"{column.name} is left out. {error}")
        return were_named or not isinstance(error, InputError)  # a default that these inputs do not allow is no fault
    column.is_judged = chat_models.times_asked > asked_before
    return True


def _prepared(column: Column, system: CaptionSet) -> Evaluator:
    evaluator = column.task.evaluator.copy_for([column.key])
    evaluator.prepare(system.corpus)
    return evaluator


def _fill_together(column: Column, folder: Path) -> None:
    """All rows at once, picture by picture. So a model reads each picture once, and a server's count is the run's.

    Where that fails, `_fill` finds the rows at fault.
    """
    rows = {row: system for row, system in column.task.rows.items() if row not in column.failures}
    try:
        for group in map_reduce(rows, lambda row: rows[row].corpus).values():
            prepared = _prepared(column, rows[group[0]])
            signatures = {row: rows[row].signature(prepared, column.key) for row in group}
            paths = {row: _path(folder, _content_of(rows[row]), signatures[row], prepared) for row in group}
            column.cells |= {row: Cell.from_data(data) for row in group if (data := load_entry(paths[row]))}
            if new := {row: rows[row] for row in group if row not in column.cells}:
                announce(f"Scoring {column.name} for {counted(len(new), 'row')}")
                for row, measured in zip(new, measure_together(prepared, column.key, [*new.values()]), strict=True):
                    column.cells[row] = cell_of(measured, new[row].examples, signatures[row])
                    save_entry(paths[row], column.cells[row].to_data())
    except CLEAR_ERRORS as error:
        if column.is_judged and not isinstance(error, PluginError):
            raise


def _fill(row: str, label: str, system: CaptionSet, columns: list[Column], folder: Path) -> None:
    content, announced = _content_of(system), False
    for column in columns:
        if row in column.failures or row in column.cells:
            continue
        try:
            prepared = _prepared(column, system)
            signature = system.signature(prepared, column.key)
            path = _path(folder, content, signature, prepared)
            if data := load_entry(path):
                column.cells[row] = Cell.from_data(data)
                continue
            if not announced:
                announce(f"Scoring {label}")
                announced = True
            column.cells[row] = cell_of(system.measure(prepared).columns[column.key], system.examples, signature)
        except CLEAR_ERRORS as error:
            # Without its traceback, which would keep the failed work alive.
            column.failures[row] = type(error)(str(error))
            warn(f"{column.name} failed for {row}. {error}")
        else:
            save_entry(path, column.cells[row].to_data())
    for example in system.examples:
        example._shared.clear()  # so that memory does not grow with the number of systems


def _path(folder: Path, content: str, signature: Mapping[str, Any], prepared: Evaluator) -> Path:
    judge = prepared.settings.chat_models.judge  # in case a plugin leaves it out of its provenance
    return folder / digest_of([content, signature, *filter(None, [judge])])


def _content_of(system: CaptionSet) -> str:
    """What a signature leaves out: the captions, and the groups."""
    content = [
        [item.key, item.text, caption_group(each), sorted([q.question, q.group or ""] for q in each.qa_pairs or ())]
        for item, each in zip(system.items, system.examples, strict=True)
    ]
    return digest_of(content)
