"""Parse JSON and TOML, with errors that say what to mend. JSON Lines and concatenated JSON are read as JSON is."""

import json
import re
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

from capwap_eval._base.decoding import read_text
from capwap_eval._base.errors import InputError, show

MAX_DEPTH = 100
MAX_TOML_BYTES = 2**20

_GAP = re.compile(r"[\s\ufeff\x1e]*")  # files joined by `cat` keep their byte-order marks


def parse_values(text: str, source: object) -> tuple[list[Any], list[int]]:
    """Every top-level value, and the line on which each starts."""
    values, lines = [], []
    line, counted_to, end = 1, 0, 0
    while (start := _GAP.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted_to = line + text.count("\n", counted_to, start), start
        try:
            value, end = decode_value(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{source}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
                + advice_on("" if error.msg.startswith("Unterminated") else text[error.pos :])
            ) from None
        except RecursionError:
            raise InputError(f"{source}, line {line}: nested more than {MAX_DEPTH} levels deep. Flatten it.") from None
        except ValueError as error:
            raise InputError(f"{source}, in the value that starts on line {line}: {error}") from None
        values.append(value)
        lines.append(line)
    return values, lines


def decode_value(text: str, start: int = 0) -> tuple[Any, int]:
    """The value and where it ends. Raises ValueError, or RecursionError where it is nested too deeply."""
    value, end = _DECODER.raw_decode(text, start)
    if text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH:
        _check_depth(value)
    return value, end


def read_document(path: Path, limit: int | None = None) -> Any:
    """A file's one JSON value, or None if it does not hold exactly one."""
    values, _ = parse_values(read_text(path, limit), path)
    return values[0] if len(values) == 1 else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {show(repeated)} occurs twice in one object. Keep one, or give it a list.")
    return mapping


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if {dict, list}.isdisjoint(map(type, level)):
            return
        containers = (each.values() if type(each) is dict else each for each in level if type(each) in (dict, list))
        level = list(chain.from_iterable(containers))
    raise RecursionError


def advice_on(rest: str) -> str:
    """How to mend JSON, given the text from the fault onwards."""
    if not rest.strip():
        return "The file ends in the middle of a value: write it again, or remove the unfinished record."
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments: remove it."
    if rest.startswith("``"):
        return "Remove the Markdown fence lines (```) round the data."
    if rest[0] in "'\u201c\u201d":
        return "Use straight double quotes."
    if rest[0] in "]},":
        return "Remove the extra comma, or supply the missing value."
    return f"Mend the text at {show(rest[:30])}."


def read_toml(path: Path, what: str) -> dict[str, Any]:
    import tomllib

    text = read_text(path, MAX_TOML_BYTES)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Mend that line; a path with backslashes goes in single quotes."
        ) from None
    except ValueError:  # Python's limit on an integer's digits, which tomllib passes on as it is
        raise InputError(f"{path} has a number with thousands of digits. Shorten it, or put it in quotes.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be {what}. Flatten it.") from None
