"""Word vectors: from a file in GloVe's text format, or from spaCy's medium English model."""

import gzip
import io
import json
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from capwap_eval import InputError
from capwap_eval.toolkit import progress
from capwap_plugins.scene_graphs.parser import SpacyModel

Vectors = dict[str, NDArray[np.float64]]
LONGEST_LINE = 2**20
_LAYOUT = "Give a text file with a word and its numbers on each line, such as glove.6B.300d.txt"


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
