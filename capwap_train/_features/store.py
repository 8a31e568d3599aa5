"""A folder of image features that is read through a memory map and only ever grows.

features.json says what made them. regions.bin holds one record for each region. images.jsonl has a line for each
image, written after its regions are safely on disk, so whatever a killed writer leaves past the last line is ignored.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from capwap_eval._base.disk import locked, write_atomically
from capwap_eval._base.documents import Document, check, read_versioned
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.parsing import read_document
from capwap_eval._models.files import same_revision

FORMAT, FORMAT_VERSION = "capwap-features", 1
HEADER, INDEX, REGIONS = "features.json", "images.jsonl", "regions.bin"
MAX_WIDTH = 65_536
MAX_REGIONS = 1024

_REMAKE = "Run `capwap-train features` again into an empty folder."


@dataclass(frozen=True)
class Regions:
    """One image's regions, the most confident first."""

    vectors: NDArray[Any]
    boxes: NDArray[Any]  # left, top, right and bottom, as shares of the image's width and height


class _Encoder(Document):
    kind: Literal["grid", "detector"]
    model: str
    revision: str
    size: int


class FeatureHeader(Document):
    """What made the features, as a feature folder or a checkpoint records it."""

    width: Annotated[int, Field(gt=0, le=MAX_WIDTH)]
    source: dict[str, Any]

    @field_validator("source")
    @classmethod
    def _an_encoder_has_its_settings(cls, source: dict[str, Any]) -> dict[str, Any]:
        if source.get("kind") != "bottom-up":
            count = "grid" if _Encoder.model_validate(source).kind == "grid" else "regions"
            check(type(source.get(count)) is int, count)
        return source


class _IndexLine(Document):
    id: str
    regions: Annotated[int, Field(gt=0, le=MAX_REGIONS)]
    bytes: int


class Features(Mapping[str, Regions]):
    """Regions by image key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.width, self.source = _read_header(folder)
        self._spans: dict[str, slice] = {}
        self._source_bytes: dict[str, int] = {}
        self._count = 0
        self._index_bytes = self._read_index(folder / INDEX)
        self._record = np.dtype([("box", "<f4", 4), ("vector", "<f2", self.width)])
        path = folder / REGIONS
        if self._count and (not path.is_file() or path.stat().st_size < self._count * self._record.itemsize):
            raise InputError(f"{path} is shorter than {INDEX} says. Copy it again. Or: {_REMAKE}")
        self._records = self._map(path)

    def _map(self, path: Path) -> Any:
        return np.memmap(path, self._record, "r", shape=self._count) if self._count else None

    def __getitem__(self, key: str) -> Regions:
        span = self._spans[key]
        records = self._records[span]
        return Regions(records["vector"], records["box"])

    def __contains__(self, key: object) -> bool:
        return key in self._spans

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)

    def _read_index(self, path: Path) -> int:
        """Return the number of bytes that its whole lines take."""
        size = 0
        for number, line in enumerate(path.read_bytes().splitlines(keepends=True) if path.is_file() else [], 1):
            if not line.endswith(b"\n"):
                break
            try:
                image = _IndexLine.model_validate_json(line)
                check(image.id not in self)
            except ValueError:
                raise InputError(f"{path}, line {number} is damaged. {_REMAKE}") from None
            self._add_entry(image.id, image.regions, image.bytes)
            size += len(line)
        return size

    def _add_entry(self, key: str, regions: int, source_bytes: int) -> None:
        self._spans[key] = slice(self._count, self._count + regions)
        self._source_bytes[key] = source_bytes
        self._count += regions


class FeatureWriter(Features):
    """Appends to a folder. Its regions are read by opening the folder again."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        for name, size in ((REGIONS, self._count * self._record.itemsize), (INDEX, self._index_bytes)):
            path = folder / name
            try:
                path.touch()
                if path.stat().st_size > size:
                    os.truncate(path, size)
            except OSError as error:
                raise InputError(
                    f"Cannot resume {path}: {error.strerror}. Make it writable, and end any run that is reading it."
                ) from error

    def _map(self, path: Path) -> None:
        """Windows cannot truncate a file that is mapped."""

    def has(self, key: str, source_bytes: int, label: str) -> bool:
        """Whether the image is here already. The size of its source tells another image with the same id."""
        if key in self._spans and self._source_bytes[key] != source_bytes:
            raise InputError(
                f"{label} has the id {show(key)}, and {self.folder} holds another image by that id. "
                "Rename one, or choose another folder for the features."
            )
        return key in self._spans

    def append(self, images: Sequence[tuple[str, int, Regions]]) -> None:
        """Each image is its key, the size of its source, and its regions."""
        records, lines = [], []
        for key, source_bytes, regions in images:
            record = np.empty(len(regions.vectors), self._record)
            record["vector"], record["box"] = regions.vectors, regions.boxes
            records.append(record.tobytes())
            lines.append(json.dumps({"id": key, "regions": len(record), "bytes": source_bytes}).encode() + b"\n")
            self._add_entry(key, len(record), source_bytes)
        for name, chunks in ((REGIONS, records), (INDEX, lines)):
            try:
                with (self.folder / name).open("ab") as file:
                    file.writelines(chunks)
                    file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                raise InputError(
                    f"Cannot write {self.folder / name}: {error.strerror}. Free some space and run the command again."
                ) from error


@contextmanager
def writing(folder: Path, width: int, source: Mapping[str, Any]) -> Iterator[FeatureWriter]:
    """Start a folder, or go on with one that the same source started."""
    with locked(folder, HEADER):
        if not (folder / HEADER).exists():
            header = {"format": FORMAT, "format_version": FORMAT_VERSION, "width": width, "source": source}
            write_atomically(folder / HEADER, [json.dumps(header, indent=2), "\n"])
        found_width, found_source = _read_header(folder)
        if found_width != width or not same_source(found_source, source):
            raise InputError(
                f"{folder} holds features from {describe_source(found_source, found_width)}, and these would be from "
                f"{describe_source(source, width)}. Use the same settings, or choose another folder."
            )
        yield FeatureWriter(folder)


def describe_source(source: Mapping[str, Any], width: int) -> str:
    return ", ".join(f"{name} {value}" for name, value in {**source, "width": width}.items())


def same_source(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    revisions = (str(each.get("revision")) for each in (one, other))
    return {**one, "revision": None} == {**other, "revision": None} and same_revision(*revisions)


def without_name(source: Mapping[str, Any]) -> dict[str, Any]:
    """A model's folder may be renamed; its revision says what it is."""
    return {key: value for key, value in source.items() if key != "model"}


def is_store(folder: Path) -> bool:
    return (folder / HEADER).is_file()


def _read_header(folder: Path) -> tuple[int, dict[str, Any]]:
    path = folder / HEADER
    if not path.is_file():
        raise InputError(f"{folder} is not a folder of features. Make one with `capwap-train features`.")
    other = "does not describe features. Name a folder that `capwap-train features` wrote."
    document = read_document(path, 2**20)
    header = read_versioned(document, str(path), FORMAT, FORMAT_VERSION, FeatureHeader, other, _REMAKE)
    return header.width, header.source
