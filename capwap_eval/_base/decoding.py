"""From a path to text: compression, encodings and the limit on size."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from capwap_eval._base.errors import InputError, show, warn
from capwap_eval._base.progress import progress

MAX_FILE_BYTES = 2**30

_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook that is encrypted or in the old .xls format",
    b"PAR1": "a Parquet file",
    b"ARROW1": "an Arrow file",
    b"\xfd7zXZ": "an xz archive",
    b"BZh9": "a bzip2 archive",
    **{bytes([0x80, protocol]): "a pickle, which could run code and is never opened" for protocol in range(2, 6)},
}
_UTF8_CHARACTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|[\xe2-\xef][\x80-\xbf]{2}|\xf0\x9f[\x80-\xbf]{2}")


def read_text(path: Path, limit: int | None = None) -> str:
    """Read the user's text file at `path`, gzipped or not, in UTF-8, UTF-16, UTF-32 or Windows-1252.

    Raises `InputError` if it is missing, damaged or not text, or holds more than `limit` bytes (by default, 1 GiB).

    >>> _ = Path("words.txt").write_text("dog, puppy", encoding="utf-16")
    >>> read_text(Path("words.txt"))
    'dog, puppy'
    """
    limit, data = limit or MAX_FILE_BYTES, io.BytesIO()
    with _opened(path) as (_, file):
        check_size(path, path.stat().st_size, limit)
        while chunk := file.read(2**22):
            data.write(chunk)
            check_size(path, data.tell(), limit)
    return _decode(path, data.getvalue()).rstrip("\x1a")  # DOS's end-of-file mark


@contextmanager
def stream_text(path: Path) -> Iterator[tuple[io.TextIOWrapper, Callable[[], object]]]:
    """A Unicode file that is too large to hold, and a function that updates its progress bar.

    Bytes that are not UTF-8 arrive as lone surrogates, so that the caller can name the line that has them.
    """
    with _opened(path) as (stored, file), progress(path.stat().st_size // 2**20, path.name, "MiB") as bar:
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "surrogateescape", newline="\n")
        try:
            yield text, lambda: stored.seekable() and bar.update(stored.tell() // 2**20 - bar.n)
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: the bytes are not valid {error.encoding}. Save the file as UTF-8.") from None


def first_bytes(path: Path) -> bytes:
    """Nothing for a pipe, which can be read only once, or for a file whose fault `read_text` will name."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(4)
    except (OSError, ValueError):
        return b""


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path} holds more than {limit // 2**20:,} MiB, the limit for a file. Split it.")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[io.BufferedReader, io.BufferedReader | gzip.GzipFile]]:
    """The file as it is stored, and its content. A failure to read it becomes an InputError."""
    try:
        with path.open("rb") as stored:
            file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(b"\x1f\x8b") else stored
            for magic, kind in _OTHER_FORMATS.items():
                if file.peek(8).startswith(magic):
                    fix = "Unpack it, or save" if "archive" in kind else "Save"
                    raise InputError(f"{path} is {kind}. {fix} the data as JSON, JSON Lines, CSV or TSV.")
            yield stored, file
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


def _decode(path: Path, data: bytes) -> str:
    from charset_normalizer import from_bytes

    # The first candidate that fits wins. chunk_size=0 turns off the scoring of text, which misreads odd UTF-8.
    unicode = json.detect_encoding(data).removesuffix("-sig")
    match = from_bytes(data, cp_isolation=[unicode, "cp1252"], steps=1, chunk_size=0, preemptive_behaviour=False).best()
    if match is None or match.encoding == "cp1252":
        line = re.split("[\udc80-\udcff]", data.decode(errors="surrogateescape"), maxsplit=1)[0].count("\n") + 1
        # A file that is partly Unicode is damaged or mixed, and Windows-1252 would garble its good part.
        if match is None or unicode != "utf-8" or _UTF8_CHARACTER.search(data):
            place = f"{path}, line {line}" if unicode == "utf-8" else path
            raise InputError(f"{place}: the bytes are not valid {unicode}. Save the file as UTF-8.")
        warn(f"{path} is not UTF-8 (line {line}) and was read as Windows-1252. If that is wrong, save it as UTF-8.")
    # One stray NUL at the start would pass for UTF-16 without a byte-order mark.
    if "\x00" in str(match)[:4096] or (unicode.endswith(("-le", "-be")) and data[:4].count(0) == 1):
        raise InputError(f"{path} has a NUL byte, so it is not text. Remove it, or save the data as JSON, CSV or TSV.")
    return str(match)
