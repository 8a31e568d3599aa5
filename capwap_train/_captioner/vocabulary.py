"""Lower-cased word pieces, as BERT splits them."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from capwap_eval._base.text import has_words

SPECIALS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[IMG]", "[Q]", "[A]")
PAD, UNKNOWN, START, END, IMAGE, QUESTION, ANSWER = range(len(SPECIALS))

_LETTERS = string.ascii_lowercase + string.digits
_ALPHABET = (*_LETTERS, *(f"##{letter}" for letter in _LETTERS))
_JOINTS = re.compile(r" ##| (?=[-,.;:!?)%'/])|(?<=[-/($]) |(?<=') (?=(?:s|t|d|m|re|ve|ll)\b)|(?<= o ') ")


class Vocabulary:
    def __init__(self, pieces: Sequence[str]) -> None:
        """The pieces start with SPECIALS."""
        self.pieces = list(pieces)
        self._tokenizer = Tokenizer(models.WordPiece({piece: index for index, piece in enumerate(pieces)}))
        self._tokenizer.normalizer = normalizers.BertNormalizer()
        self._tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()

    def __len__(self) -> int:
        return len(self.pieces)

    def encode(self, text: str) -> list[int]:
        """Without the closing full stop, which tells nothing, and without what cannot be spelt."""
        return [token for token in self._tokenizer.encode(text.rstrip(". ")).ids if token != UNKNOWN]

    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        """Each word's pieces, like `encode`."""
        encoded = self._tokenizer.encode([word.rstrip(". ") for word in words], is_pretokenized=True)
        pieces: list[list[int]] = [[] for _ in words]
        for token, word in zip(encoded.ids, encoded.word_ids, strict=True):
            if token != UNKNOWN and word is not None:
                pieces[word].append(token)
        return pieces

    def decode(self, tokens: Iterable[int]) -> str:
        pieces = (self.pieces[token] for token in tokens if token >= len(SPECIALS))
        return _JOINTS.sub("", " " + " ".join(pieces)).strip()


def split_words(text: str) -> list[str]:
    """As white space parts them, but punctuation that stands alone joins the word before it, or else the first."""
    words: list[list[str]] = [[]]
    has_started = False
    for part in text.split():
        if has_started and has_words(part):
            words.append([])
        words[-1].append(part)
        has_started = has_started or has_words(part)
    return [" ".join(each) for each in words] if has_started else []


def build_vocabulary(texts: Iterable[str], min_count: int, base: Sequence[str] | None = None) -> Vocabulary:
    """The pieces of `base`, or else the words, that occur often enough; and letters to spell the rest with."""
    counts: Counter[str] = Counter()
    if base is None:
        normalizer, splitter = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        for text in texts:
            counts.update(word for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(text)))
        base = sorted(counts, key=lambda word: (-counts[word], word))
    elif min_count:
        whole = Vocabulary(list(dict.fromkeys([*SPECIALS, *base])))
        counts.update(whole.pieces[token] for text in texts for token in whole.encode(text))
    kept = (piece for piece in base if counts[piece] >= min_count and not re.fullmatch(r"\[\w+\]", piece))
    return Vocabulary(list(dict.fromkeys([*SPECIALS, *kept, *_ALPHABET])))
