"""One input in several files: shards, parallel files of references, or a .txt beside each picture."""

import glob
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import Any

from capwap_eval._base.decoding import read_text
from capwap_eval._base.disk import is_path, user_path
from capwap_eval._base.errors import InputError, counted, show
from capwap_eval._base.ids import IMAGE_EXTENSION
from capwap_eval._base.picture_files import files_under
from capwap_eval._base.progress import progress
from capwap_eval._inputs.contents import LINES, Contents
from capwap_eval._inputs.documents import as_entries
from capwap_eval._inputs.files import TEXT_INPUTS, read_file
from capwap_eval._inputs.headers import Wanted
from capwap_eval._inputs.lines import split_lines

MAX_FILES = 10_000

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_FILE_NAME = re.compile(r"[./\\]\w+\Z")
_DATA_FILE = re.compile(r"\S+\.(?:txt|jsonl?|[ct]sv|parquet|xlsx)")
_SPLIT = re.compile(r"(?<![a-z])(train|valid|val|dev|test)(?:ing|ation)?(?![a-z])")


def paths_in(data: Any) -> list[Path] | None:
    """The paths that an input stands for, or None if it is data. A list of texts is data unless it names files."""
    if is_path(data):
        path = user_path(data)
        if os.path.lexists(path) or not re.search(r"[*?[]", str(path)) or "\0" in str(path) or len(str(path)) > 4096:
            return [path]
        found = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (the whole path is a pattern)
        return in_order(each for each in found if each.name != "_SUCCESS" and not each.is_dir()) or [path]
    if not isinstance(data, list | tuple) or not data:
        return None
    are_named = all(map(_may_name_a_file, data)) and any(map(_names_a_file, data[:100]))
    are_files = len(data) > 1 and all(isinstance(each, str) and _names_a_file(each[:4096]) for each in data)
    return list(map(user_path, data)) if are_named or are_files else None


def _may_name_a_file(item: Any) -> bool:
    return isinstance(item, os.PathLike) or (isinstance(item, str) and _FILE_NAME.search(item[-40:]) is not None)


def _names_a_file(item: Any) -> bool:
    return not isinstance(item, str) or bool(_DATA_FILE.fullmatch(item)) or os.path.isfile(user_path(item))  # noqa: PTH113


def in_order(paths: Iterable[Path]) -> list[Path]:
    """Shard 10 comes after shard 2."""
    return sorted(paths, key=lambda path: re.sub("[0-9]+", lambda number: number[0].zfill(20), str(path)))


def read_paths(paths: Sequence[Path], label: str, wanted: Wanted) -> Contents:
    if len(paths) > 1:
        return _read_several(paths, label, wanted)
    if os.path.isdir(paths[0]):  # noqa: PTH112 (never raises)
        return _read_folder(paths[0], wanted)
    return as_entries(read_file(paths[0], wanted), wanted, label)


def _read_folder(folder: Path, wanted: Wanted) -> Contents:
    files = list(files_under(folder))
    described = [path for path in files if path.name in _METADATA]
    if described and (len(described) == 1 or described[0].parent == folder):
        metadata = described[0]
        contents = read_paths([metadata], str(metadata), wanted)
        for record in contents.data:
            if isinstance(record, dict) and isinstance(record.get("file_name"), str):
                record.setdefault("image", {"path": str(metadata.parent / record["file_name"])})
        contents.layout = f"{metadata.name} of an image folder"
        return contents
    texts = [path for path in files if path.suffix.lower() in (".txt", ".caption")]
    shards = [path for path in files if path.suffix.lower() == ".parquet"]
    has_pictures = any(IMAGE_EXTENSION.search(path.name) for path in files)
    if not shards and not (texts and has_pictures):
        shards = [path for path in files if ".jsonl" in path.suffixes[-2:]]
    if shards:
        splits = {found[1] for path in shards if (found := _SPLIT.search(str(path.relative_to(folder)).lower()))}
        if len(splits) > 1:
            raise InputError(
                f"{folder} holds several splits ({', '.join(sorted(splits))}). "
                f"Name one by a pattern in quotes, such as '{folder / '**' / f'*{min(splits)}*{shards[0].suffix}'}'."
            )
        return _read_several(in_order(shards), str(folder), wanted)
    if texts and wanted.schema.argument in TEXT_INPUTS:
        return _read_sidecars(folder, texts, [path for path in files if IMAGE_EXTENSION.search(path.name)], wanted)
    raise InputError(
        f"{folder} is a folder, with no Parquet or JSON Lines files and no .txt beside its pictures. Name a file in it."
    )


def _read_several(paths: Sequence[Path], label: str, wanted: Wanted) -> Contents:
    if len(paths) > MAX_FILES:
        raise InputError(f"{label} has {len(paths):,} files; the limit is {MAX_FILES:,}. Join them, or give fewer.")
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise InputError(f"{label} names one file twice. Give each file once.")
    parts = [as_entries(read_file(path, wanted), wanted, str(path)) for path in paths]
    layout = f"{len(parts):,} files of {parts[0].layout}" if len(parts) > 1 else parts[0].layout
    kinds = {(part.ids is None, isinstance(part.data[0], Mapping)) for part in parts if part.data}
    if len(kinds) > 1:
        raise InputError(f"{label}: the files have different layouts. Save them all in the same one.")
    if kinds == {(True, False)} and len(parts) > 1:
        return _side_by_side(paths, parts, layout, wanted)
    starts = [0, *accumulate(len(part.data) for part in parts)]

    def where(index: int) -> str:
        number = bisect_right(starts, index) - 1
        return f"{paths[number].name}, {parts[number].place(index - starts[number])}"

    ids = [each for part in parts for each in part.ids or ()] or None
    entries = [entry for part in parts for entry in part.data]
    return Contents(entries, layout, where, ids, is_table=all(part.is_table for part in parts), starts=starts)


def _side_by_side(paths: Sequence[Path], parts: Sequence[Contents], layout: str, wanted: Wanted) -> Contents:
    """ref0.txt, ref1.txt and so on. An image with fewer references than the others has blank lines."""
    if wanted.schema.argument == "train_captions":
        return Contents([entry for part in parts for entry in part.data], layout)
    if wanted.schema.argument != "references":
        raise InputError(f"{paths[0]} and {paths[1]} have no ids, so they cannot be joined. Give one file.")
    longest = max(len(part.data) for part in parts)
    for path, part in zip(paths, parts, strict=True):
        if len(part.data) + part.blank_tail < longest:
            raise InputError(
                f"{path} has {counted(len(part.data), 'line' if part.layout == LINES else 'item')}, and another file "
                f"of references has {longest:,}. Give each file one line for each caption, if need be a blank one."
            )
    rows = zip_longest(*(part.data for part in parts), fillvalue="")
    entries = [[text for text in row if not isinstance(text, str) or text.strip()] for row in rows]
    return Contents(entries, layout, parts[0].where)


def _read_sidecars(folder: Path, texts: Sequence[Path], pictures: Sequence[Path], wanted: Wanted) -> Contents:
    """dog.txt or dog.jpg.txt describes dog.jpg. In a folder without pictures, each text is named for its image."""
    by_stem: dict[Path, Path] = {}
    for path in texts:
        if by_stem.setdefault(path.with_suffix(""), path) != path:
            raise InputError(f"Both {by_stem[path.with_suffix('')]} and {path} could be the text. Remove one.")
    found = {each: by_stem.get(each) or by_stem.get(each.with_suffix("")) for each in pictures} or dict(by_stem)
    pairs = [(picture, path) for picture, path in found.items() if path]
    if not pairs:
        raise InputError(f"{folder} has no .txt with the name of one of its pictures. Name a file in it.")
    if len(pairs) < len(found):
        lacking = next(picture for picture, path in found.items() if not path)
        problem = (
            f"{folder} has {counted(len(found) - len(pairs), 'picture')} with no .txt (such as {show(lacking.name)})."
        )
        wanted.reading.doubt(problem, "Those are left out.", "Add the missing texts")
    if spare := sorted(set(texts) - {path for _, path in pairs}):
        problem = f"{folder} has {counted(len(spare), 'text')} with no picture (such as {show(spare[0].name)})."
        wanted.reading.doubt(problem, "Those are left out.", "Move them elsewhere")
    records = []
    with progress(len(pairs), folder.name, "file") as bar:
        for picture, path in pairs:
            text: Any = read_text(path).strip()
            if wanted.schema.argument != "captions":
                text = [line for line in split_lines(text) if line.strip()]
            record = {"image_id": picture.relative_to(folder).as_posix(), "caption": text}
            records.append(record | ({"image": {"path": str(picture)}} if pictures else {}))
            bar.update()
    layout = "a text file for each picture"
    return Contents(records, layout, lambda index: pairs[index][1].name, has_file_names=True)
