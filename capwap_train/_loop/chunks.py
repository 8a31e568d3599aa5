"""Long work without gradients, shared between the processes and saved a chunk at a time."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.json_values import read_document
from capwap_eval._base.progress import progress
from capwap_train._loop.machine import Item, Machine

CHUNK = 256


def in_chunks(
    items: Sequence[Item], work: Callable[[Sequence[Item]], list[Any]], folder: Path, label: str, machine: Machine
) -> list[Any]:
    """All the JSON-like results of `work`, in order. A chunk that an earlier run finished is not done again."""
    paths = {start: folder / f"{start:09}.json" for start in range(0, len(items), CHUNK)}
    left = machine.share(machine.once(lambda: [start for start, path in paths.items() if not path.exists()]))
    with progress(sum(min(CHUNK, len(items) - start) for start in left), label, "item") as bar:
        for start in left:
            chunk = items[start : start + CHUNK]
            write_atomically(paths[start], [json.dumps(work(chunk))])
            bar.update(len(chunk))
    machine.wait()
    return [result for path in paths.values() for result in read_document(path)]
