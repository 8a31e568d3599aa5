"""Lists that were printed into text, as pandas, NumPy and evaluation harnesses do."""

import ast
import json
import re
import warnings
from typing import Any

from capwap_eval._base.errors import InputError, show

MAX_PRINTED_LENGTH = 1_000_000

_OPENING = re.compile(
    r"""\s*(?:\[\s*(?:[-0-9"'\u2018\u201c{\[\]]|u['"]|np\.str_|None|null|nan)|[({]\s*["']|array\(\s*\[|<\w+Array>)"""
)
_TEXTS = re.compile(r"""\s*(?:array\(|<\w+Array>\s*)?\[\s*["'\u2018\u201c]""")
_IS_CUT = re.compile(r"""["'\u2019\u201d],\s*["'\u2018\u201c]|(?:["'\u2019\u201d]|\.\.\.)\s*\]\s*\Z""")
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_ARRAY = re.compile(r"(?:array\(|<\w+Array>\s*)(\[.*\])(?:,\s*dtype=[\w'<>]+)?(?:\)|\s*Length: [\w ,:]+)", re.DOTALL)
_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_ITEM = rf"(?:np\.str_\({_STRING}\)|{_STRING}|None|nan)"
_LIST_OF_STRINGS = re.compile(rf"\[\s*+(?:{_ITEM}\s*+,?\s*+)++\]")
_ONE_STRING = re.compile(_STRING)


def printed_list(text: str) -> list[Any] | None:
    """The items of a list that JSON, Python or NumPy printed. None if the text is not one."""
    if len(text) > MAX_PRINTED_LENGTH or not _OPENING.match(text):
        return None
    text = text.strip()
    if array := _ARRAY.fullmatch(text):
        text = array[1]
    value = _literal(text)
    if value is None and not text.isascii():  # an editor may have curled the quotes
        value = _literal(text.translate(_STRAIGHT))
    if isinstance(value, set):
        return sorted(value, key=str)
    return list(value) if isinstance(value, list | tuple) else None


def printed_texts(text: str) -> list[Any] | None:
    """As `printed_list`, for a place that holds sentences, where "[1]" is text and a list that is cut short is not."""
    items = printed_list(text)
    if items is None and _TEXTS.match(text) and _IS_CUT.search(text):
        raise InputError(f'cannot read the list {show(text)}, which may be cut short. Write it as ["one", "two"].')
    return None if items is None or any(isinstance(item, int | float) for item in items) else items


def printed_value(text: str) -> Any:
    """A list or a mapping that a table's cell holds as text, or None."""
    return _literal(text.strip()) if len(text) <= MAX_PRINTED_LENGTH and text.lstrip()[:1] in ("[", "{") else None


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    if _LIST_OF_STRINGS.fullmatch(text):  # NumPy prints no commas, and Python would join the neighbouring strings
        text = f"[{', '.join(_ONE_STRING.findall(text))}]".replace("\n", "\\n").replace("\r", "\\r")
    try:
        with warnings.catch_warnings(action="ignore"):  # of a backslash that escapes nothing
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
