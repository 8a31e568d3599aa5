"""Which words name which objects: the built-in table, a user's file, and the names in the user's labels."""

import csv
import functools
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from capwap_eval import InputError
from capwap_eval.toolkit import read_text

Phrase = tuple[str, ...]

LONGEST_NAME = 12  # in words
MAX_TABLE_BYTES = 2**24

WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*|[^\w\s]")
_ENDINGS = {"man": "men", "fe": "ves", "f": "ves", "y": "ies"} | {end: f"{end}es" for end in "s x z ch sh o".split()}
_IRREGULAR = {
    **{"child": "children", "foot": "feet", "goose": "geese", "mouse": "mice", "ox": "oxen", "tooth": "teeth"},
    **{"bus": "busses", "cactus": "cacti", "grandchild": "grandchildren", "person": "people"},
}


@dataclass(frozen=True)
class Vocabulary:
    objects: Mapping[Phrase, str]  # the object that each phrase names, in the singular and the plural

    def object_of(self, label: str) -> str:
        phrase = phrase_of(label)
        return self.objects.get(phrase, " ".join(phrase))

    def additions(self, labels: Iterable[str]) -> dict[Phrase, str]:
        """The phrases for those of the labels that it does not know."""
        unknown = {phrase for label in labels if (phrase := phrase_of(label)) and phrase not in self.objects}
        # A label that is the plural of another names the same object.
        return {form: " ".join(phrase) for phrase in sorted(unknown, reverse=True) for form in forms_of(phrase)}

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(sorted(self.objects.items())).encode()).hexdigest()[:16]


def phrase_of(name: str) -> Phrase:
    return tuple(WORD.findall(unicodedata.normalize("NFC", name).lower().replace("-", " ")))


def forms_of(phrase: Phrase) -> list[Phrase]:
    """The phrase, and its likely plurals. One that is no word does no harm."""
    *start, last = phrase
    plurals = [f"{last}s", *(last.removesuffix(old) + new for old, new in _ENDINGS.items() if last.endswith(old))]
    return [phrase, *((*start, plural) for plural in (*plurals, _IRREGULAR.get(last, last)))]


@functools.cache
def built_in() -> Vocabulary:
    return load_vocabulary(Path(__file__).with_name("synonyms.txt"))


def load_vocabulary(path: Path) -> Vocabulary:
    """A line holds an object, then its synonyms. Commas, semicolons or tabs part them, as a spreadsheet may."""
    listed: dict[Phrase, str] = {}
    for number, line in enumerate(read_text(path, MAX_TABLE_BYTES).splitlines(), start=1):
        try:
            phrases = _phrases_on(line)
        except (csv.Error, ValueError) as error:
            raise InputError(
                f"{path}, line {number}: {error}. Write an object and its synonyms on each line: couch, sofa, futon."
            ) from None
        for phrase in phrases:
            name = " ".join(phrases[0])
            if listed.setdefault(phrase, name) != name:
                raise InputError(
                    f"{path}, line {number}: {' '.join(phrase)!r} names both {listed[phrase]!r} and {name!r}. Keep one."
                )
    if not listed:
        raise InputError(f"{path} names no object. Write an object and its synonyms on each line: couch, sofa, futon.")
    return Vocabulary({form: name for phrase, name in listed.items() for form in forms_of(phrase)} | listed)


def _phrases_on(line: str) -> list[Phrase]:
    line = line.strip().lstrip("\ufeff")
    if line.lstrip('"').startswith("#") or line.lower().startswith("sep="):
        return []
    if line.startswith(("{", "[", "<", "```")) or re.search("[:=\x1b]", line):
        raise ValueError("this is not a plain list of names")
    names = [name for cell in next(csv.reader([line], skipinitialspace=True), []) for name in re.split('[,;\t"]', cell)]
    phrases = [phrase for name in names if any(map(str.isalnum, name)) and (phrase := phrase_of(name))]
    if any(len(phrase) > LONGEST_NAME for phrase in phrases):
        raise ValueError(f"a name has more than {LONGEST_NAME} words")
    return phrases
