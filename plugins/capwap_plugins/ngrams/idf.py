"""CIDEr's table of how many images have each n-gram in their references, and its file format."""

import functools
import gzip
import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval import InputError
from capwap_eval.toolkit import load_references, read_text, user_path, write_atomically
from capwap_plugins._tokens import SPLITTERS, Tokenizer
from capwap_plugins.ngrams.counts import Floats, Ints, Trie
from capwap_plugins.ngrams.index import ReferenceIndex, index_of

FORMAT = "capwap-idf"
FORMAT_VERSION = 1
COCO_TABLE = Path(__file__).with_name("coco_train2014_idf.json.gz")


@dataclass(frozen=True, eq=False)
class IdfTable:
    images: int
    trie: Trie
    frequencies: Sequence[Ints]  # for each order, the number of images that have each n-gram of the trie
    tokenizer: str | None  # None where the file does not say

    @classmethod
    def of(cls, index: ReferenceIndex) -> "IdfTable":
        images = len(index.sizes)
        return cls(
            images, index.counts.trie, [np.bincount(keys // images) for keys in index.keys], index.tokens.tokenizer
        )

    @functools.cached_property
    def weights(self) -> list[Floats]:
        """For each order, each n-gram's weight; and last, where -1 finds it, that of one that was never seen."""
        return [np.log(self.images / np.append(counts, 1)) for counts in self.frequencies]

    def weights_of(self, trie: Trie) -> list[Floats]:
        """For each order, the weight of each n-gram of another trie."""
        return self.weights if trie is self.trie else self.weights_at(self.trie.numbers_of(trie))

    def weights_at(self, numbers: Sequence[Ints]) -> list[Floats]:
        return [weights[each] for weights, each in zip(self.weights, numbers, strict=True)]

    @property
    def is_flat(self) -> bool:
        """Whether every n-gram of the references weighs nothing, as with one image or copies of one."""
        return not any(weights[:-1].any() for weights in self.weights)

    @functools.cached_property
    def digest(self) -> str:
        arrays = (each.astype("<i8").tobytes() for each in (*self.trie.codes, *self.frequencies))
        digest = hashlib.sha256(b"".join([json.dumps([self.images, *self.trie.words]).encode(), *arrays]))
        return digest.hexdigest()[:16]


def save_idf(
    references: str | os.PathLike[str] | Iterable[object], path: str | os.PathLike[str], *, tokenizer: Tokenizer = "ptb"
) -> None:
    """Write the IDF table of a set of references, for `cider:idf=PATH`.

    Args:
        references: The references of a whole training set, in any form that `score` takes. One image is too few.
        path: The file to write, which may not be that of the references. A name that ends in .gz is compressed.
        tokenizer: "ptb", "intl", "zh" or "none", as in `cider`. The table records it, and `cider` must use the same.

    Example:
        >>> from capwap_eval import score
        >>> save_idf({1: ["a dog runs"], 2: ["a cat sleeps"]}, "idf.json")
        >>> report = score(["a dog runs"], references=[["a dog runs"]], metrics="cider:idf=idf.json")
        >>> round(report["cider:idf=idf.json"], 1)
        7.5
    """
    if tokenizer not in SPLITTERS:
        raise InputError(f"The tokenizer is {tokenizer!r}. Give 'ptb', 'intl', 'zh' or 'none'.")
    path = user_path(path)
    if isinstance(references, str | os.PathLike) and user_path(references).resolve() == path.resolve():
        raise InputError(f"Saving the table would overwrite the references in {path}. Choose another path.")
    images = load_references(references)
    # With the end token, so that one table serves with and without `eos`.
    table = IdfTable.of(index_of(images, tokenizer, with_end=True))
    if table.is_flat:
        raise InputError("An IDF table needs images whose references differ. Give those of a whole training set.")
    data = json.dumps(_document(table), separators=(",", ":")).encode() + b"\n"
    write_atomically(path, [gzip.compress(data, mtime=0) if path.suffix == ".gz" else data])


def _document(table: IdfTable) -> dict[str, Any]:
    """An n-gram of one image weighs as much as one never seen, so it is left out: that is most of them."""
    kept = [counts > 1 for counts in table.frequencies]
    numbers = [np.cumsum(each) - 1 for each in kept]
    ngrams: list[dict[str, list[int]]] = [{"images": table.frequencies[0][kept[0]].tolist()}]
    for order, codes in enumerate(table.trie.codes, start=1):
        start, last = np.divmod(codes[kept[order]], len(table.trie.words))
        ngrams.append(
            {
                "continuations": np.bincount(numbers[order - 1][start], minlength=kept[order - 1].sum()).tolist(),
                "last_words": numbers[0][last].tolist(),
                "images": table.frequencies[order][kept[order]].tolist(),
            }
        )
    words = [word for word, keep in zip(table.trie.words, kept[0], strict=True) if keep]
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "tokenizer": table.tokenizer}
    return header | {"images": table.images, "words": words, "ngrams": ngrams}


@functools.cache
def coco_table() -> IdfTable:
    return _table(json.loads(read_text(COCO_TABLE)))


def load_idf(path: Path) -> IdfTable:
    if not path.exists():
        raise InputError(f"There is no IDF table {path}. Set idf to corpus, coco or the path of a file from save_idf.")
    text = read_text(path)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Write the table again with save_idf.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(
            f"{path} is not an IDF table. Write one with capwap_plugins.ngrams.save_idf(references, PATH)."
        )
    if isinstance(version := document.get("format_version"), int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this CapWAP reads {FORMAT_VERSION}. Upgrade CapWAP."
        )
    from capwap_plugins.ngrams.idf_schema import damaged_part

    if not (part := damaged_part(document)):
        table = _table(document)
        if all((np.diff(codes) > 0).all() for codes in table.trie.codes):
            return table
        part = "the order of last_words"
    raise InputError(f"{path} is damaged: {part} is missing or wrong. Write it again with save_idf.")


def _table(document: dict[str, Any]) -> IdfTable:
    words, ngrams = document["words"], document["ngrams"]
    codes = [
        np.repeat(np.arange(len(each["continuations"])), np.array(each["continuations"], np.int64)) * len(words)
        + np.array(each["last_words"], np.int64)
        for each in ngrams[1:]
    ]
    trie = Trie({word: number for number, word in enumerate(words)}, codes)
    frequencies = [np.array(each["images"], np.int64) for each in ngrams]
    return IdfTable(document["images"], trie, frequencies, document.get("tokenizer"))
