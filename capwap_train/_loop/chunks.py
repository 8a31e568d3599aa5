"""Long work without gradients, shared between the processes and saved a chunk at a time."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from more_itertools import sliced

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.json_values import read_document
from capwap_eval._base.progress import progress
from capwap_train._loop.distributed import Distributed, Item

CHUNK = 256


def in_chunks(
    items: Sequence[Item], work: Callable[[Sequence[Item]], list[Any]], folder: Path, label: str, dist: Distributed
) -> list[Any]:
    """All the JSON-like results of `work`, in order. A chunk that an earlier run finished is not done again."""
    chunks = {f"{index * CHUNK:09}.json": chunk for index, chunk in enumerate(sliced(items, CHUNK))}
    left = dist.shard(dist.on_main(lambda: [name for name in chunks if not (folder / name).exists()]))
    with progress(sum(len(chunks[name]) for name in left), label, "item") as bar:
        for name in left:
            write_atomically(folder / name, [json.dumps(work(chunks[name]))])
            bar.update(len(chunks[name]))
    dist.barrier()
    return [result for name in chunks for result in read_document(folder / name)]
