"""A JSON file that is too large to hold, read a record at a time."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from capwap_eval._base.decoding import check_size, encoding_of, opened, refuse_other_formats
from capwap_eval._base.errors import InputError
from capwap_eval._base.json_values import advice_on
from capwap_eval._base.progress import progress

MAX_STREAM_BYTES = 32 * 2**30
MAX_RECORD_CHARACTERS = 2**26
CHUNK_BYTES = 2**22

_GAP = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()


def stream_json(path: Path) -> Iterator[tuple[str | None, Any]]:
    """Each member of a top-level object, with its key; a member that is a list comes item by item.

    The items of a top-level list have the key None. The file may be gzipped. Raises InputError.
    """
    with opened(path) as (raw, file), progress(path.stat().st_size // 2**20, path.name, "MiB") as bar:

        def read(size: int) -> bytes:
            chunk = file.read(size)
            if raw.seekable():
                bar.update(raw.tell() // 2**20 - bar.n)
            return chunk

        text = _Text(path, read)
        if not text.peek():
            raise InputError(f"{path} is empty. Download it again.")
        while opening := text.peek():
            yield from text.members() if opening == "{" else ((None, item) for item in text.items())


class _Text:
    """A window onto the file, which moves on as values are taken from it."""

    def __init__(self, path: Path, read: Callable[[int], bytes]) -> None:
        self._path, self._read = path, read
        head = read(max(CHUNK_BYTES, 8))
        refuse_other_formats(path, head)
        self._decoder = codecs.getincrementaldecoder(encoding_of(head) or "utf-8")()
        self._window, self._position, self._lines_before, self._bytes = "", 0, 0, 0
        self._append(head)

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            self._position = _GAP.match(self._window, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._window) or not self._extend():
                return self._window[self._position : self._position + 1]

    def members(self) -> Iterator[tuple[str, Any]]:
        for _ in self._entries("{", "}"):
            if self.peek() != '"':
                raise self._invalid("Expecting a name in double quotes", self._position)
            key = self._value()
            self._take(":")
            yield from ((key, each) for each in (self.items() if self.peek() == "[" else [self._value()]))

    def items(self) -> Iterator[Any]:
        return (self._value() for _ in self._entries("[", "]"))

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        yield
        while self._take(f",{closing}") == ",":
            yield

    def _take(self, allowed: str) -> str:
        if not (found := self.peek()) or found not in allowed:
            raise self._invalid(f"Expecting {' or '.join(map(repr, allowed))}", self._position)
        self._position += 1
        return found

    def _value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._position)
            except json.JSONDecodeError as error:
                is_cut = error.pos + 16 > len(self._window) or error.msg.startswith("Unterminated")
                if not (is_cut and self._extend()):
                    raise self._invalid(error.msg, error.pos) from None
            except (RecursionError, ValueError):
                raise self._fault("a value is nested too deeply or a number is too long. Remove it.") from None
            else:
                # A number at the window's edge may go on beyond it.
                if end + 16 <= len(self._window) or not self._extend():
                    self._position = end
                    return value

    def _extend(self) -> bool:
        """Read on, and forget what has been taken. False at the end, where the window stays as it is."""
        held = len(self._window) - self._position
        if held > MAX_RECORD_CHARACTERS:
            raise self._fault(f"a record has more than {MAX_RECORD_CHARACTERS:,} characters. Mend or remove it.")
        if chunk := self._read(max(CHUNK_BYTES, held)):
            self._lines_before += self._window.count("\n", 0, self._position)
            self._window, self._position = self._window[self._position :], 0
        self._append(chunk)
        return bool(chunk)

    def _append(self, chunk: bytes) -> None:
        self._bytes += len(chunk)
        check_size(self._path, self._bytes, MAX_STREAM_BYTES)
        try:
            self._window += self._decoder.decode(chunk, final=not chunk)
        except UnicodeDecodeError as error:
            line = self._line(len(self._window)) + chunk.count(b"\n", 0, error.start)
            raise InputError(
                f"{self._path}, line {line}: the bytes are not valid {error.encoding}. Save the file as UTF-8."
            ) from None

    def _line(self, position: int) -> int:
        return self._lines_before + self._window.count("\n", 0, position) + 1

    def _fault(self, problem: str) -> InputError:
        return InputError(f"{self._path}, line {self._line(self._position)}: {problem}")

    def _invalid(self, message: str, position: int) -> InputError:
        self._position = position
        advice = advice_on(self._window, json.JSONDecodeError(message, self._window, position))
        return self._fault(f"not valid JSON ({message}). {advice}")
