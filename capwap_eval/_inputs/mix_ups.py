"""Signs, within one input, that the wrong column or the wrong shape is about to be scored."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from string import ascii_letters
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._inputs.columns import ANY_TEXT_NAMES, CAPTIONS, GOLD_NAMES, Column, as_list, match_columns, simplified
from capwap_eval._inputs.sources import Source

_LIKE_A_CAPTION = re.compile("pred|generat|output|hypoth|response|completion|candidate|caption(?!s?[0-9]+$)")
_LIKE_A_REPLY = re.compile("answer|result|reply")  # beside `text`, which may be the prompt
_TWO_WORDS = re.compile(r"[^\W\d_]\W*\s\W*[^\W\d_]|[\u0e00-\ud7ff]{4}")
_LIKE_GOLD = re.compile("^gt|gold|ground|^ref|human|true|orig|target")
_JOINING_WORDS = set("a an the of in on with is are and at to . , \u3002 \uff0c \u7684 ein eine der un une".split())
_LONGEST_TOKEN = 30


def doubt_rival_columns(source: Source, role: str) -> None:
    """Where another column of text could as well play the role, say which one is read."""
    column = source.column_for(role)
    if column is None or (role in source.chosen and role in source.reading.columns):
        return
    if role == "references" and (role in source.chosen or simplified(column.keys[0]) not in ANY_TEXT_NAMES):
        return
    taken = {*column.keys, *source.hidden, *(key for each in source.chosen.values() for key in each.keys)}
    names = [key for key in source.keys if key not in taken and _could_be(role, key, column)]
    if rivals := [show(key) for key in names if _holds_other_texts(source, key, column)]:
        source.reading.doubt(
            f"{source.label} has {show(column.name)} and {' and '.join(rivals[:5])}, and each could be the {role}.",
            f"The column {show(column.name)} is read.",
            f"Choose with --columns {role}=NAME or columns={{{role!r}: NAME}}",
        )


def _could_be(role: str, key: Any, column: Column) -> bool:
    name = simplified(key)
    if role == "references":
        return name in map(simplified, (*GOLD_NAMES, "answer", "output", *ANY_TEXT_NAMES))
    is_like = _LIKE_A_CAPTION.search(name) or (simplified(column.name) == "text" and _LIKE_A_REPLY.search(name))
    return bool(is_like and not _LIKE_GOLD.search(name)) or "caption" in match_columns(CAPTIONS, [key])


def _holds_other_texts(source: Source, key: Any, column: Column) -> bool:
    """Sentences, and not a copy of the column, or a score or a file's name that happens to have such a name."""
    is_known = source.schema is CAPTIONS and "caption" in match_columns(CAPTIONS, [key])  # then one word will do
    for record in source.records[:100]:
        value = record.get(key)
        text = (as_list(value) or [value])[0]
        is_sentence = isinstance(text, str) and (
            _TWO_WORDS.search(text[:200]) or (is_known and not text.strip(ascii_letters))
        )
        if is_sentence and repr(value) != repr(column.get(record)):
            return True
    return False


def doubt_repeated_shards(source: Source, keys: Sequence[str]) -> None:
    """Shards divide the images among them. Files that each cover the same ones are different systems."""
    shards = [set(keys[start:end]) for start, end in pairwise(source.contents.starts)]
    if sum(map(len, shards)) > 1.5 * len(set(keys)):
        problem = f"The files of {source.label} have captions for the same images, as different systems would."
        source.reading.doubt(problem, "They are scored as one system.", "Name one system's files")


def refuse_token_lists(source: Source, lists: Iterable[Sequence[str]], noun: str) -> None:
    """NLTK's BLEU takes each sentence as a list of words. Here each word would count as a whole sentence."""
    seen = []
    for texts in lists:
        if any(" " in text.strip() or len(text) > _LONGEST_TOKEN for text in texts):
            return
        seen.append(texts)
    several = [texts for texts in seen if len(texts) > 1]
    if not several:
        return
    problem = f"{source.label} holds lists of single words, such as {show(list(several[0]))}."
    fix = 'If they are the tokens of sentences, join them: " ".join(tokens)'
    joined = [texts for texts in several if not _JOINING_WORDS.isdisjoint(map(str.lower, texts))]
    words = [text for texts in several for text in texts]
    are_many = len(words) >= 3 * len(seen) and sum(map(_looks_like_word, words)) > 0.9 * len(words)
    is_nltks_shape = noun == "caption" and source.ids is None and (joined or are_many)
    if is_nltks_shape or any(len(texts) > 2 and max(map(len, texts)) > 1 for texts in joined):
        raise InputError(f"{problem} Each word would count as a whole {noun}. {fix}.")
    if joined or are_many:
        source.reading.doubt(problem, f"Each word counts as a whole {noun}.", fix)


def _looks_like_word(text: str) -> bool:
    """A sentence in a script without spaces is not one."""
    return len(text) <= 4 or max(text, default="") < "\u0e00"
