"""From a caption to its tokens, with fast paths that let most captions skip the lexer."""

import functools
import re
from itertools import chain
from typing import Literal

from capwap_eval._base.errors import chosen_from
from capwap_eval._base.text import has_words
from capwap_eval._tokenizer.international import split_words
from capwap_eval._tokenizer.lexer import LONGEST_TOKEN, lex
from capwap_eval._tokenizer.lexicon import ABBREVIATIONS, FUSED_WORDS

# Fractions, telephone numbers, "no. 5", tags and "plan B. The": where a token depends on what follows a space.
_READS_ON = re.compile(r"[\d).] \d|<|\. (?<![A-Za-z]{2}\. )")
_PLAIN_CHUNK = re.compile(r"""\"?([a-z]{2,}(?:-[a-z]+)*|a(?!\.))('s)?[.,]?\"?""")
_KEPT_CHUNKS = 100_000


def plain_word(chunk: str) -> str:
    """The token of a chunk that is one plain word wherever it stands, and "" for any other chunk."""
    word = chunk.lower()
    if not word.isalpha():
        word, mark = word[:-1], word[-1]
        if not word.isalpha() or (mark != "," and (mark != "." or len(word) == 1 or word in ABBREVIATIONS)):
            return ""
    return word if chunk.isascii() and word not in FUSED_WORDS and len(word) <= 40 else ""


class _Words(dict[str, str]):
    def __missing__(self, chunk: str) -> str:
        if (word := plain_word(chunk)) and len(self) < _KEPT_CHUNKS:
            self[chunk] = word
        return word


_word_in = _Words().__getitem__


def tokenize(text: str, tokenizer: Literal["ptb", "intl", "zh"] = "ptb") -> list[str]:
    """Split the `text` into lower-cased tokens without punctuation. A text with no letter or digit has none.

    The default `tokenizer` gives Penn Treebank tokens, as pycocoevalcap does: one such as "2 1/2" has a no-break space
    inside. "intl" gives the words of any script that has spaces. "zh" also splits Chinese, Japanese, Thai and other
    scripts without spaces into characters.

    >>> tokenize("A dog's ball, on the grass.")
    ['a', 'dog', "'s", 'ball', 'on', 'the', 'grass']
    >>> tokenize("2只Corgi在跑。", "zh")
    ['2', '只', 'corgi', '在', '跑']
    """
    if tokenizer != "ptb":
        return split_words(text, chosen_from(("ptb", "intl", "zh"), tokenizer, "tokenizer"))
    words = list(map(_word_in, text.removesuffix(" .").split()))
    if all(words):
        return words
    if not has_words(text):
        return []
    chunks = text.split()
    line = " ".join(chunks)
    if _READS_ON.search(line) or max(map(len, chunks)) > LONGEST_TOKEN:  # a long chunk would bloat the cache
        return list(lex(line))
    return list(chain.from_iterable(map(_lex_chunk, chunks)))


@functools.lru_cache(maxsize=100_000)
def _lex_chunk(chunk: str) -> tuple[str, ...]:
    plain = _PLAIN_CHUNK.fullmatch(chunk.lower()) if chunk.isascii() else None
    if plain and plain[1] not in FUSED_WORDS and plain[1] not in ABBREVIATIONS:
        return (plain[1], plain[2]) if plain[2] else (plain[1],)
    return tuple(lex(chunk))
