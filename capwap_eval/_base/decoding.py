"""From a path to text: compression, encodings and the limit on size."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from capwap_eval._base.errors import InputError, show, warn

MAX_FILE_BYTES = 2**30

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1": "a Parquet file",
    b"\xfd7zXZ": "an xz archive",
    b"BZh9": "a bzip2 archive",
    **{bytes([0x80, protocol]): "a pickle, which could run code and is never opened" for protocol in range(2, 6)},
}
_WIDE_UTF8_CHARACTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|[\xe2-\xef][\x80-\xbf]{2}")


def read_text(path: Path, limit: int | None = None) -> str:
    """A user's text file, gzipped or not, in any usual encoding. Raises InputError, also past `limit` bytes."""
    data = _read_bytes(path, limit or MAX_FILE_BYTES)
    refuse_other_formats(path, data)
    text = _decode(path, data).rstrip("\x1a")  # DOS's end-of-file mark
    if "\x00" in text[:4096]:
        raise InputError(f"{path} has a NUL byte, so it is not text. Remove it, or save the data as JSON, CSV or TSV.")
    return text


def refuse_other_formats(path: Path, head: bytes) -> None:
    for magic, kind in _OTHER_FORMATS.items():
        if head.startswith(magic):
            fix = "Unpack it, or save" if "archive" in kind else "Save"
            raise InputError(f"{path} is {kind}. {fix} the data as JSON, JSON Lines, CSV or TSV.")


@contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes] | gzip.GzipFile]]:
    """The file as it is stored, and its content. A failure to read it becomes an InputError."""
    try:
        with path.open("rb") as file:
            yield file, gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Download or compress it again.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name the file in it.") from None
    except PermissionError:
        raise InputError(f"{path} cannot be read: permission denied. Make it readable.") from None
    except InputError:  # it is a ValueError too
        raise
    except (OSError, ValueError):
        hint = "" if path.suffix[1:].isalnum() else " A bare string is always a path: put a single text in a list."
        name = str(path) if len(str(path)) < 500 else show(str(path))
        raise InputError(f"There is no file {name}. Check the path.{hint}") from None


def _read_bytes(path: Path, limit: int) -> bytes:
    data = io.BytesIO()
    with opened(path) as (_, file):
        check_size(path, path.stat().st_size, limit)
        while chunk := file.read(2**22):
            data.write(chunk)
            check_size(path, data.tell(), limit)
    return data.getvalue()


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path} holds more than {limit // 2**20:,} MiB, the limit for a file. Split it.")


def encoding_of(head: bytes) -> str | None:
    """The encoding that a file's first bytes show, if they do."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if head.startswith(mark)), None)
    if encoding is None and head[:4].count(0) == 2:
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return encoding


def _decode(path: Path, data: bytes) -> str:
    encoding = encoding_of(data)
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    # A file that is partly UTF-8 is damaged or mixed; reading it as Windows-1252 would garble the good part.
    if encoding is None and not _WIDE_UTF8_CHARACTER.search(data):
        try:
            text = data.decode("cp1252")
        except UnicodeDecodeError:
            pass
        else:
            warn(f"{path} is not UTF-8 (line {line}) and was read as Windows-1252. If that is wrong, save it as UTF-8.")
            return text
    raise InputError(f"{path}, line {line}: the bytes are not valid {encoding or 'utf-8'}. Save the file as UTF-8.")
