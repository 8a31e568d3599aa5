"""Text without a header: one caption a line, alone or after its picture's name."""

import re
from pathlib import Path

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import IMAGE_EXTENSION
from capwap_eval._inputs.contents import LINES, Contents, numbered

_EXTENSION = IMAGE_EXTENSION.pattern.removesuffix(r"\Z")
_NAMED = re.compile(
    rf"([^\t#]{{1,4096}}?)#(?:\w+#)?[0-9]+\t|(\S{{1,4096}}?{_EXTENSION})(?:#(?:\w+#)?[0-9]+ |\t)", re.IGNORECASE
)
_STARTS_WITH_ID = re.compile(rf""""?(?:[^\s,;|]*[0-9]"?[,;|](?![0-9]{{3}}\b)|\S+{_EXTENSION}\b)""", re.IGNORECASE)
_ID = re.compile(r"[0-9]{3}|_[0-9]|[a-z]{3}[0-9]+\Z")  # as the first word of every line


def split_lines(text: str) -> list[str]:
    """Only at line ends: U+2028 or a stray carriage return in a caption must not shift the lines below it."""
    return [line.removesuffix("\r").removeprefix("\ufeff") for line in text.split("\n" if "\n" in text else "\r")]


def read_named_lines(text: str, path: Path) -> Contents | None:
    """Flickr's `name.jpg#0<TAB>caption`, also without the number. None if the first line is not like that."""
    if not _NAMED.match(text.lstrip()):
        return None
    records, numbers = [], []
    for number, line in enumerate(split_lines(text), start=1):
        if line.strip():
            match = _NAMED.match(line)
            if not match or "\t" in line[match.end() :].strip():
                raise InputError(
                    f"{path}, line {number}: {show(line)} is not a picture's name, a tab and a caption. "
                    "Mend the line, or add a header row that names the columns."
                )
            records.append({"image_id": match[1] or match[2], "caption": line[match.end() :]})
            numbers.append(number)
    return Contents(records, "a name and a text a line", numbered("line", numbers))


def read_lines(text: str, are_references: bool) -> Contents | None:
    """None if the lines have ids or columns, which would be scored as words."""
    lines = split_lines(text.removesuffix("\n" if "\n" in text else "\r"))
    top = [line.strip() for line in lines[:50] if line.strip()]
    if sum("\t" in line or bool(_STARTS_WITH_ID.match(line[:4096])) for line in top) * 2 > len(top):
        return None
    firsts = [line.split()[0] for line in top if not line.startswith("#")]
    if len(firsts) > 1 and all(_ID.search(each) or (each.isdigit() and len(firsts) > 9) for each in firsts):
        return None
    length = max(number for number, line in enumerate(lines, start=1) if line.strip())
    entries = [line.split("|||") if are_references and "|||" in line else line for line in lines[:length]]
    return Contents(entries, LINES, numbered("line", range(1, length + 1)), blank_tail=len(lines) - length)
