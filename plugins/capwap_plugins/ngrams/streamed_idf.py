"""CIDEr's weights for a set that is streamed. The counts stay on disk, under a 64-bit hash of each n-gram."""

import hashlib
import json
import math
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from more_itertools import chunked

from capwap_eval.toolkit import progress
from capwap_plugins._tokens import References, Tokenizer
from capwap_plugins.ngrams.counts import Floats, Trie
from capwap_plugins.ngrams.idf import IdfTable
from capwap_plugins.ngrams.index import index_of

BATCH_IMAGES, PART_IMAGES, MOST_BITS = 2000, 8000, 12
ENOUGH_DIFFERENT = 1000

Hashes = npt.NDArray[np.uint64]


class StreamedIdf:
    """The hashes are divided by their first bits into parts, of which one at a time is in memory."""

    def __init__(self, references: Sequence[References], tokenizer: Tokenizer, with_end: bool, scratch: Path) -> None:
        self._folder = scratch / f"idf-{tokenizer}-{with_end}"
        if not self._folder.exists():
            draft = _counted(references, tokenizer, with_end, scratch)
            with suppress(OSError):  # another process got there first
                draft.rename(self._folder)
        facts = json.loads((self._folder / "facts.json").read_text(encoding="utf-8"))
        self.images, self.different, self.is_flat, self._bits = facts

    def weights_of(self, trie: Trie) -> list[Floats]:
        orders = _hashes(trie)
        hashes = np.concatenate(orders)
        order, counts = np.argsort(hashes), np.ones(len(hashes), np.int64)
        for part, span in _parts(hashes[order], self._bits):
            if (path := self._folder / f"{part}.npy").exists():
                known, found = np.load(path, mmap_mode="r")
                wanted = hashes[order[span]]
                places = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
                counts[order[span]] = np.where(known[places] == wanted, found[places], 1)
        return np.split(np.log(self.images / counts), np.cumsum(list(map(len, orders)))[:-1])


def _counted(references: Sequence[References], tokenizer: Tokenizer, with_end: bool, scratch: Path) -> Path:
    images, different, is_flat = len(references), set[References](), True
    folder, bits = (
        Path(tempfile.mkdtemp(dir=scratch)),
        min(max(math.ceil(math.log2(1 + images / PART_IMAGES)), 1), MOST_BITS),
    )
    with progress(images, "Counting n-grams", "image") as bar:
        for some in chunked(references, BATCH_IMAGES):
            table = IdfTable.of(index_of(some, tokenizer, with_end))
            pairs = np.column_stack(
                [np.concatenate(each).astype("<u8") for each in (_hashes(table.trie), table.frequencies)]
            )
            pairs = pairs[np.argsort(pairs[:, 0])]
            for part, span in _parts(pairs[:, 0], bits):
                with (folder / f"{part}.pairs").open("ab") as file:
                    file.write(pairs[span].tobytes())
            different.update(some if len(different) < ENOUGH_DIFFERENT else ())
            bar.update(len(some))
    for path in list(folder.glob("*.pairs")):
        hashes, counts = np.fromfile(path, "<u8").reshape(-1, 2).T
        distinct, places = np.unique(hashes, return_inverse=True)
        totals = np.bincount(places, counts.astype(np.float64)).astype(np.uint64)
        is_flat &= bool((totals == images).all())
        if (is_shared := totals > 1).any():  # an n-gram of one image weighs as much as one that was never seen
            np.save(path.with_suffix(".npy"), np.stack([distinct[is_shared], totals[is_shared]]))
        path.unlink()
    (folder / "facts.json").write_text(json.dumps([images, len(different), is_flat, bits]), encoding="utf-8")
    return folder


def _parts(ordered: Hashes, bits: int) -> list[tuple[int, slice]]:
    bounds = np.searchsorted(ordered >> np.uint64(64 - bits), np.arange(2**bits + 1, dtype=np.uint64)).tolist()
    return [(part, slice(start, end)) for part, (start, end) in enumerate(pairwise(bounds)) if end > start]


def _hashes(trie: Trie) -> list[Hashes]:
    """For each order, of each n-gram of the trie."""
    digests = b"".join([hashlib.blake2b(word.encode(), digest_size=8).digest() for word in trie.words])
    found: list[Any] = [np.frombuffer(digests, "<u8")]
    for codes in trie.codes:
        start, last = np.divmod(codes, max(len(trie.words), 1))
        found.append(_mixed(_mixed(found[-1])[start] + found[0][last]))
    return found


def _mixed(bits: Hashes) -> Hashes:
    """The last step of SplitMix64 (Steele et al. 2014), in which each bit of the input moves all the others."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(31)
