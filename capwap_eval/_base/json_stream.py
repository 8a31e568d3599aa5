"""A JSON file that is too large to hold, read a record at a time by ijson."""

import io
import math
import re
import string
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

from more_itertools import consume

from capwap_eval._base.decoding import check_size, stream_text
from capwap_eval._base.errors import InputError
from capwap_eval._base.parsing import advice_on

MAX_STREAM_BYTES = 32 * 2**30
MAX_RECORD_CHARACTERS = 2**26
CHUNK_CHARACTERS = 2**14

# ijson reads strict JSON only. Python writes NaN and Infinity, and files joined by `cat` keep their byte-order marks.
_NAN = Decimal("7e777777")
_STAND_INS = {"NaN": f" {_NAN} ", "Infinity": " 1e999 ", "-Infinity": " -1e999 ", "\ufeff": " "}
_STRING_OR_NOT_STRICT = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|' + "|".join(_STAND_INS))
_LONE_SURROGATE = re.compile(r"\\u[dD][89abAB]\w\w(?!\\u[dD][c-fC-F])")
_HALF_CHARACTER = "an escape such as \\ud83d is a lone surrogate, half of a character. Remove it."

Event = tuple[str, Any]


def stream_json(path: Path) -> Iterator[tuple[str | None, Any]]:
    """Read the JSON file at `path` a record at a time. It may be gzipped, and may hold several documents.

    Yields each member of an object with its key, or each item of a list with the key None. A member that is a list
    comes item by item. Raises `InputError` if the file is missing or is not JSON, or if a record is too large.

    >>> _ = Path("data.json").write_text('{"year": 2017, "images": [{"id": 1}, {"id": 2}]}')
    >>> list(stream_json(Path("data.json")))
    [('year', 2017), ('images', {'id': 1}), ('images', {'id': 2})]
    """
    parser, records = _Parser(path), 0
    events = chain.from_iterable(parser.events())
    try:
        for kind, _ in events:
            if kind not in ("start_map", "start_array"):
                raise InputError(f"{path} is not valid JSON for a dataset. Give an object or a list.")
            for record in _members(events) if kind == "start_map" else _items(None, events):
                records, parser.held = records + 1, 0
                yield record
    except RecursionError:
        raise InputError(f"{path}, record {records + 1:,}: a value is nested too deeply. Remove it.") from None


def _members(events: Iterator[Event]) -> Iterator[tuple[str | None, Any]]:
    for _, key in iter(events.__next__, ("end_map", None)):
        kind, value = next(events)
        yield from _items(key, events) if kind == "start_array" else [(key, _value(kind, value, events))]


def _items(key: str | None, events: Iterator[Event]) -> Iterator[tuple[str | None, Any]]:
    return ((key, _value(*event, events)) for event in iter(events.__next__, ("end_array", None)))


def _value(kind: str, value: Any, events: Iterator[Event]) -> Any:
    """As `json` would read it. ijson's ObjectBuilder is slower, and its option `use_float` refuses large integers."""
    if kind == "start_map":
        members: dict[str, Any] = {}
        for kind, key in events:
            if kind == "end_map":
                return members
            kind, value = next(events)
            members[key] = value if kind == "string" else _value(kind, value, events)
    if kind == "start_array":
        items: list[Any] = []
        for kind, value in events:
            if kind == "end_array":
                return items
            items.append(_value(kind, value, events))
    if type(value) is Decimal:
        return math.nan if value == _NAN else float(value)
    return value


class _Parser:
    """Feeds a file to ijson, which has no limits and counts no lines."""

    def __init__(self, path: Path) -> None:
        self.path, self.line, self.in_string = path, 1, False
        self.held = 0  # the characters read since the last whole record

    def events(self) -> Iterator[list[Event]]:
        import ijson

        events, has_events, lines = ijson.sendable_list(), False, io.BytesIO()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        try:
            for chunk in map(self._strict, self._chunks()):
                lines = io.BytesIO(chunk)
                consume(map(parser.send, lines))  # a line at a time, so that a fault has a line
                self.line, lines = self.line + chunk.count(b"\n"), io.BytesIO()
                has_events |= bool(events)
                yield events
                events.clear()
            if not has_events:
                raise InputError(f"{self.path} is empty, or holds no JSON object or list. Download it again.")
            if self.in_string:  # ijson overlooks an unfinished string after the last document
                raise self._fault(f"not valid JSON (unterminated string). {advice_on('')}")
            parser.close()
            yield events
        except InputError:  # it is a ValueError too
            raise
        except (ijson.JSONError, ArithmeticError, SystemError, ValueError) as error:
            self.line += lines.getvalue().count(b"\n", 0, lines.tell() - 1)
            if isinstance(error, ijson.JSONError):
                raise self._fault(_syntax_problem(error.args[0])) from None
            is_text = isinstance(error, UnicodeError)
            raise self._fault(_HALF_CHARACTER if is_text else "a number is too long. Remove it.") from None

    def _chunks(self) -> Iterator[str]:
        """No chunk ends inside a word or an escape."""
        size, rest = 0, ""
        with stream_text(self.path) as (text, show_progress):
            # ijson reads an unfinished string again with each chunk, so chunks grow with the record.
            while chunk := text.read(max(CHUNK_CHARACTERS, self.held // 16)):
                if self.held > MAX_RECORD_CHARACTERS:
                    raise self._fault(
                        f"a record has more than {MAX_RECORD_CHARACTERS:,} characters. Mend or remove it."
                    )
                size, self.held = size + len(chunk), self.held + len(chunk)
                check_size(self.path, size, MAX_STREAM_BYTES)
                show_progress()
                if whole := chunk.rstrip(string.ascii_letters + string.digits + "-\\"):
                    yield rest + whole
                    rest = ""
                rest += chunk[len(whole) :]
        yield rest

    def _strict(self, chunk: str) -> bytes:
        masked = chunk.replace("\\\\", "__").replace('\\"', "__") if "\\" in chunk else chunk
        if found := _LONE_SURROGATE.search(masked):  # ijson would turn it into another character in silence
            raise self._fault(_HALF_CHARACTER, chunk[: found.start()])
        if any(word in chunk for word in _STAND_INS):
            quote = '"' * self.in_string
            chunk = _STRING_OR_NOT_STRICT.sub(lambda m: _STAND_INS.get(m[0], m[0]), quote + chunk).removeprefix(quote)
        self.in_string ^= masked.count('"') % 2 == 1
        try:
            return chunk.encode()
        except UnicodeEncodeError as error:
            raise self._fault("the bytes are not valid utf-8. Save the file as UTF-8.", chunk[: error.start]) from None

    def _fault(self, problem: str, text_before: str = "") -> InputError:
        line = self.line + text_before.count("\n")
        return InputError(f"{self.path}, line {line}: {problem}")


def _syntax_problem(message: str | bytes) -> str:
    """ijson's message has a line with the reason, and one with the text, whose 40th byte is the fault."""
    reason, context, *_ = *(message.encode() if isinstance(message, str) else message).split(b"\n"), b""
    rest = b"" if b"EOF" in reason or b"Incomplete" in reason else context[39:].strip() or reason
    return f"not valid JSON ({reason.decode().rstrip('.')}). {advice_on(rest.decode(errors='replace'))}"
