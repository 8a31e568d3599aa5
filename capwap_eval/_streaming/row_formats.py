"""The formats that are read a row at a time: JSON Lines, and WebDataset's tar files."""

import json
import tarfile
import zlib
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from capwap_eval._base.decoding import stream_text
from capwap_eval._base.errors import InputError, describe, show
from capwap_eval._base.ids import IMAGE_EXTENSION
from capwap_eval._base.parsing import MAX_DEPTH, decode_value
from capwap_eval._base.text import is_unicode

MAX_ROW_BYTES = 2**28
KEY = "__key__"

_TEXT_MEMBERS = ("txt", "text", "caption", "cls")


class Row(NamedTuple):
    record: dict[str, Any]
    number: int
    size: int
    problem: str = ""  # as the rest of a sentence about the row
    text: str = ""  # the line, where it cannot be read


def json_lines(path: Path) -> Iterator[Row]:
    with stream_text(path) as (file, _):
        for number, whole in enumerate(iter(lambda: file.readline(MAX_ROW_BYTES), ""), start=1):
            if len(whole) == MAX_ROW_BYTES:
                raise InputError(
                    f"{path}, line {number}: it is over {MAX_ROW_BYTES // 2**20} MiB, the limit. Split it."
                )
            if line := whole.strip(" \t\r\n\ufeff\x1a\x1e"):
                record, problem = _parsed(line)
                if not problem and type(record) is not dict:
                    problem = "is not a JSON object"
                text = line.encode(errors="backslashreplace").decode() if problem else ""
                yield Row({} if problem else record, number, len(line), problem, text)


def _parsed(text: str) -> tuple[Any, str]:
    if not is_unicode(text):
        return None, "is not UTF-8"
    try:
        value, end = decode_value(text)
    except json.JSONDecodeError as error:
        return None, f"is not valid JSON ({error.msg}, column {error.colno})"
    except ValueError as error:
        return None, f"cannot be read: {error}"
    except RecursionError:
        return None, f"is nested more than {MAX_DEPTH} levels deep"
    return (value, "") if end == len(text) else (None, f"has more after its JSON value, at column {end + 1}")


def webdataset_samples(path: Path, has_bytes: bool) -> Iterator[Row]:
    """Neighbouring files whose names agree up to the first dot are one row, with a column for each extension."""
    try:
        with tarfile.open(path) as archive:
            for number, (key, members) in enumerate(groupby(_members(archive, path), _key_of), start=1):
                record, size, problem = dict[str, Any]({KEY: key}), 0, ""
                for member in members:
                    column = member.name.removeprefix("./")[len(key) + 1 :].lower()
                    value, fault = _content(archive, member, column, has_bytes)
                    fault = "comes twice" if column in record else fault
                    problem = problem or (fault and f"has a file {show(member.name)} that {fault}")
                    record[column], size = value, size + member.size
                yield Row(record, number, size, problem)
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        raise InputError(f"{path} is a damaged tar file ({describe(error)}). Download or write it again.") from None


def _members(archive: Any, path: Path) -> Iterator[tarfile.TarInfo]:
    while member := archive.next():
        archive.members.clear()  # or it would keep every header
        if member.size > MAX_ROW_BYTES:
            raise InputError(f"{path}: {show(member.name)} is over {MAX_ROW_BYTES // 2**20} MiB, the limit. Remove it.")
        name = member.name.rpartition("/")[2]
        if member.isfile() and "." in name and not name.startswith("."):  # macOS adds a ._ file for each
            yield member
    # tarfile takes a header that is cut off or damaged for the archive's end.
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("it has no end mark")


def _key_of(member: tarfile.TarInfo) -> str:
    folder, slash, name = member.name.removeprefix("./").rpartition("/")
    return folder + slash + name.partition(".")[0]


def _content(archive: Any, member: tarfile.TarInfo, column: str, has_bytes: bool) -> tuple[Any, str]:
    extension = column.rpartition(".")[2]
    if extension not in (*_TEXT_MEMBERS, "json"):
        return archive.extractfile(member).read() if has_bytes else b"", ""
    data = archive.extractfile(member).read()
    text = data.decode(json.detect_encoding(data) if data[:1] >= b"\xef" else "utf-8", "surrogateescape")
    if extension == "json":
        return _parsed(text.strip())
    return text, "" if is_unicode(text) else "is not UTF-8"


def webdataset_roles(record: dict[str, Any]) -> dict[str, Any]:
    """A sample with its id, its caption and its picture under the usual names too."""
    texts = (record[name] for name in ("txt", "text", "caption") if name in record)
    caption = next(texts, record["json"].get("caption") if type(record.get("json")) is dict else None)
    picture = next((value for name, value in record.items() if IMAGE_EXTENSION.fullmatch(f".{name}")), None)
    return record | {"image_id": record[KEY], "caption": caption} | ({} if picture is None else {"image": picture})
