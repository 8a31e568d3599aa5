"""Compactness, of section 5.2 of the rAIRL paper: does a reward change as much as the meaning does?"""

import gzip
import io
import json
import os
import warnings
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capwap_eval import CapwapWarning, InputError, Metric, correlate, score
from capwap_eval.toolkit import Input, load_references, progress, tokenize, user_path
from capwap_plugins.hallucination.swaps import Substitutes, first_slot, names
from capwap_plugins.scene_graphs.parser import SpacyModel

KINDS = ("similar", "distinct")
LONGEST_LINE = 2**20
_LAYOUT = "Give a text file with a word and its numbers on each line, such as glove.6B.300d.txt"

MetricLike = str | Metric | type[Metric] | Callable[..., float]
Vectors = dict[str, NDArray[np.float64]]


def compactness(
    captions: Input,
    metrics: MetricLike | Iterable[MetricLike] | Mapping[str, MetricLike],
    *,
    vectors: str | os.PathLike[str] | None = None,
    seed: int = 0,
    **inputs: object,
) -> dict[str, Any]:
    """Replace each caption's first object, and correlate the change in each metric with the distance of the two words.

    A `similar` word names the same object and a `distinct` one another. Both come from the captions or the references.
    The result has the name of the `vectors`; and under `similar` and `distinct`, each metric's `pearson` (None where it
    is not defined), its `interval` and the number of `captions`.

    Args:
        captions: The captions, with their images' ids. Some must name one of COCO's objects.
        metrics: The metrics to measure, as for `score`.
        vectors: A file of word vectors in GloVe's text format. The default is spaCy's, which must be set up.
        seed: Seeds the choice of the new words.
        **inputs: The other arguments of `score`, such as `references`, by image id.

    Example:
        >>> with open("vectors.txt", "w") as file:
        ...     print("dog 0 1", "puppy 0 2", "cat 5 1", "kitten 6 3", sep="\\n", file=file)
        >>> captions = {1: "a dog runs", 2: "a puppy naps", 3: "a cat sits", 4: "a kitten plays"}
        >>> found = compactness(captions, "length", vectors="vectors.txt")
        >>> found["similar"]["length"]["captions"]
        4
    """
    arguments: dict[str, Any] = inputs  # score checks them
    path = None if vectors is None else user_path(vectors)
    known = spacy_vectors(names()) if path is None else glove_vectors(path, names())
    rows = score(captions, metrics="length").per_caption
    texts = [row["caption"] for row in rows]
    if arguments.get("references") is not None:
        texts += [text for each in load_references(arguments["references"]) for text in each]
    substitutes = Substitutes({word for text in texts for word in tokenize(text) if word in known}, seed)
    originals: list[dict[str, Any]] = []
    swaps: list[dict[str, Any]] = []
    for row in rows:
        if (slot := first_slot(row["caption"])) and slot.name.word in known:
            originals.append({"image_id": row["image_id"], "caption": row["caption"]})
            words = substitutes.similar(slot.name), substitutes.distinct(slot.name)
            for kind, word in zip(KINDS, words, strict=True):
                if word:
                    distance = float(np.linalg.norm(known[word] - known[slot.name.word]))
                    facts = {"kind": kind, "rating": distance, "original": len(originals) - 1}
                    swaps.append({"image_id": row["image_id"], "caption": slot.filled(word)} | facts)
    if not swaps:
        raise InputError(
            "No caption names one of COCO's objects that has a vector and a substitute. Give more of them."
        )
    records = originals + [{"image_id": each["image_id"], "caption": each["caption"]} for each in swaps]
    with warnings.catch_warnings():  # captions that name no object are left out on purpose
        warnings.filterwarnings("ignore", ".* but no caption", CapwapWarning)
        report = score(records, metrics=metrics, **arguments)
    scored = report.per_caption
    if len(scored) != len(records) or any(row[key] is None for row in scored for key in report):
        raise InputError("A metric lacks its inputs for some of the captions. Give them for every caption's image.")
    result: dict[str, Any] = {"vectors": f"spaCy {SpacyVectors().model}" if path is None else path.name}
    for kind in KINDS:
        pairs = [(each, row) for each, row in zip(swaps, scored[len(originals) :], strict=True) if each["kind"] == kind]
        result[kind] = {
            key: _correlation([each | {"change": abs(row[key] - scored[each["original"]][key])} for each, row in pairs])
            for key in report
        }
    return result


def _correlation(swaps: Sequence[dict[str, Any]]) -> dict[str, Any]:
    if len({each["rating"] for each in swaps}) < 2:
        return {"pearson": None, "interval": None, "captions": len(swaps)}
    found = correlate(swaps, metrics={"change": lambda caption, change: change})
    pearson = found["change"]["pearson"]
    return {"pearson": pearson, "interval": found.intervals["change"]["pearson"], "captions": len(swaps)}


class SpacyVectors(SpacyModel):
    """spaCy's model en_core_web_md (30 MB), whose word vectors serve the compactness measure."""

    name, package, needed_by = "spacy_vectors", "en_core_web_md", "compactness"


def spacy_vectors(words: Collection[str]) -> Vectors:
    folder = SpacyVectors().find() / "vocab"
    from spacy.vocab import Vocab

    vocabulary = Vocab().from_disk(folder)
    return {word: np.array(vocabulary.get_vector(word), np.float64) for word in words if vocabulary.has_vector(word)}


def glove_vectors(path: Path, words: Collection[str]) -> Vectors:
    """The file is streamed, as it may hold gigabytes, and only the lines of those words are parsed."""
    found: Vectors = {}
    with progress(0, "Reading vectors", "word") as bar:
        for number, line in enumerate(_lines(path), start=1):
            bar.update()
            word, *rest = line.split(maxsplit=1) or [""]
            if word not in words or word in found:
                continue
            cells = "".join(rest).split()
            if len(cells) > 1 and "@" in cells[0]:  # glove.840B has such "words" as "contact name@domain.com"
                continue
            try:
                vector = np.array(cells, np.float64)
            except ValueError:
                vector = np.empty(0)
            width = len(next(iter(found.values()), vector))
            if not 0 < len(vector) == width or not np.isfinite(vector).all():
                raise InputError(f"{path}, line {number}: {word!r} is not followed by a whole vector. {_LAYOUT}.")
            found[word] = vector
    if not found:
        raise InputError(f"{path} has a vector for no name of an object, such as 'dog'. {_LAYOUT}.")
    return found


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as stored:
            file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(b"\x1f\x8b") else stored
            text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), errors="replace")
            while line := text.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE:
                    raise InputError(f"{path} has a line of over {LONGEST_LINE:,} characters. {_LAYOUT}.")
                yield line
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"Cannot read {path} ({getattr(error, 'strerror', None) or error}). {_LAYOUT}.") from error
