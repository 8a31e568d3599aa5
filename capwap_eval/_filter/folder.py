"""The output folder of `filter`. Each shard's files are written whole, and a mark says what they were made from.

Only the kept rows have names without an underscore, so Arrow, pandas and Spark read the folder as one table.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from capwap_eval._base.disk import replacing, write_atomically
from capwap_eval._base.errors import InputError, some_of
from capwap_eval._base.parsing import read_document
from capwap_eval._models.store import key_of
from capwap_eval._report.statistics import Floats
from capwap_eval._streaming.shards import Shard, suffix_of

FORMAT, FORMAT_VERSION = "capwap-filter", 1
STATE, BAD_ROWS, SUMMARY = "_state", "_bad_rows", "_summary.json"
MARKER = ".filtered"  # an empty file, which says that the folder is ours

_BLOCK_ROWS = 2**16


def digest_of(*parts: object) -> str:
    return key_of(*parts).hex()[:16]


def stamp_of(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def names_for(shards: Sequence[Shard]) -> dict[Path, str]:
    """A shard's own name without its extension; and where two have one name, a digest of its path too."""

    def stem(path: Path) -> str:
        name = re.sub(rf"{re.escape(suffix_of(path))}(\.gz)?\Z", "", path.name, flags=re.IGNORECASE)
        return name.lstrip("._")[:200] or "part"

    counts = Counter(stem(each.path).lower() for each in shards)
    return {
        path: stem(path) + f"-{digest_of(str(path.resolve()))[:8]}" * (counts[stem(path).lower()] > 1)
        for path in (each.path for each in shards)
    }


@dataclass(frozen=True)
class ShardFiles:
    out: Path
    name: str

    @property
    def kept(self) -> Path:
        return self.out / f"{self.name}.parquet"

    @property
    def bad_rows(self) -> Path:
        return self.out / BAD_ROWS / self.kept.name

    @property
    def values(self) -> Path:
        """For each row, a little-endian float64 for each metric; NaN where the row is bad."""
        return self.out / STATE / "shards" / f"{self.name}.values"

    @property
    def reasons(self) -> Path:
        """For each bad row, a line of JSON."""
        return self.values.with_suffix(".reasons")

    def writing(self, path: Path) -> AbstractContextManager[BinaryIO]:
        return replacing(path, self.out / STATE / "drafts")

    def mark(self) -> dict[str, Any]:
        """What was done, and from what. One that is missing or damaged says that nothing was."""
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self.values.with_suffix(".json").read_bytes()))
        return {}

    def set_mark(self, mark: dict[str, Any]) -> None:
        with self.writing(self.values.with_suffix(".json")) as file:
            file.write(json.dumps(mark).encode())

    def blocks(self, width: int) -> Iterator[Floats]:
        """The values of the rows that are not bad."""
        with self.values.open("rb") as file:
            while len(block := read_values(file, _BLOCK_ROWS, width)):
                yield block[~np.isnan(block[:, 0])]


def read_values(file: BinaryIO, rows: int, width: int) -> Floats:
    return np.frombuffer(file.read(8 * rows * width), "<f8").reshape(-1, width)


def claim(out: Path, conditions: dict[str, Any], names: Sequence[str]) -> None:
    """Refuse to mix this run's rows with those of a run that scored in another way, or scored other shards."""
    path, done = out / STATE / "run.json", {each.stem for each in (out / STATE / "shards").glob("*.json")}
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "conditions": conditions}
    if done:
        before = read_document(path)
        if not isinstance(before, dict) or (before.get("format"), before.get("format_version")) != (
            FORMAT,
            FORMAT_VERSION,
        ):
            raise InputError(f"{path} is damaged, or from a newer CapWAP. Upgrade, or choose another --out.")
        changed = [
            name
            for name, value in conditions.items()
            if digest_of(value) != digest_of(before.get("conditions", {}).get(name))
        ]
        if changed:
            raise InputError(
                f"{out} holds a run with other {' and '.join(changed)}. Run it as before, or choose another --out."
            )
        if others := sorted(done - set(names)):
            raise InputError(
                f"{out} holds the rows of shards that are not named now ({some_of(others)}). Name them too, or choose "
                "another --out."
            )
    write_atomically(path, [json.dumps(document, indent=2), "\n"])
