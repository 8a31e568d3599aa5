"""METEOR 1.5 (Denkowski and Lavie 2014). The Java program aligns the words; its statistics are pooled here."""

import re
from collections.abc import Sequence
from itertools import accumulate, takewhile
from pathlib import Path

import numpy as np

from capwap_eval import Corpus, Example, InputError, Rows
from capwap_eval.toolkit import Resource, warn
from capwap_plugins._programs.java import find_java, java_command, pycocoevalcap_folder
from capwap_plugins._programs.process import Program
from capwap_plugins._tokens import ReferenceMetric, Tokens

# The program's parameters for English, and its weights for exact, stem, synonym and paraphrase matches.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCH_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
# A row has the caption's and the reference's words, then their function words; for each kind of match, the same
# two's matched content words, then matched function words; then the chunks, and the same two's matched words.
WORDS, FUNCTION_WORDS, MATCHES, CHUNKS, MATCHED = slice(0, 2), slice(2, 4), slice(4, 20), 20, slice(21, 23)

MOST_TOKENS = 1500  # the program's aligner runs out of time or memory on texts that are much longer
MOST_PIECES = 2 * MOST_TOKENS  # it splits a token further, at each hyphen or other mark
_PIECE = re.compile(r"[^\W_]+|\S")

_PROTOCOL_MARKS = re.compile(r"\|{3,}|[\x00-\x1f\x85\u2028\u2029]")


class MeteorJar(Resource):
    """METEOR 1.5, which comes with the java extra."""

    name, version = "meteor", "1.5"

    def find(self) -> Path:
        return pycocoevalcap_folder("METEOR") / "meteor" / "meteor-1.5.jar"

    def install(self, draft: Path) -> None:
        self.find()


def _command() -> list[str]:
    arguments = ["-Xmx2G", "-jar", str(MeteorJar().find()), "-", "-", "-stdio", "-l", "en", "-norm"]
    return java_command(find_java("METEOR", 8), arguments)


PROGRAM = Program("METEOR", _command)


class Meteor(ReferenceMetric):
    """METEOR 1.5: words aligned with the best reference by form, stem, synonym and paraphrase. It needs Java."""

    name = "meteor"
    english_only = True

    def prepare(self, corpus: Corpus) -> None:
        _command()
        super().prepare(corpus)
        self._has_warned = False

    def measure(self, examples: Sequence[Example]) -> Rows:
        lines, unread = [], []
        for example, (caption, references) in zip(examples, self.token_pairs(examples), strict=True):
            if (longest := max(map(len, references))) > MOST_TOKENS:
                raise InputError(
                    f"Image {example.image_id!r} has a reference of {longest:,} words, and METEOR's limit is "
                    f"{MOST_TOKENS:,}. Shorten it, or leave out meteor."
                )
            read = _readable(caption)
            unread.append(len(caption) - read)
            fields = [_PROTOCOL_MARKS.sub(" ", " ".join(tokens)) for tokens in (*references, caption[:read])]
            lines.append(" ||| ".join(["SCORE", *fields]))
        rows = np.array(PROGRAM.ask_each(lines, _statistics))
        rows[:, WORDS.start] += unread
        if any(unread) and not self._has_warned:
            self._has_warned = True
            warn(
                f"meteor aligns at most the first {MOST_TOKENS:,} words of a caption, and counts the rest as matching "
                "nothing. Its evidence lists the captions that are longer."
            )
        # A caption that is one chunk, matched whole, is not fragmented: alone or in a corpus.
        rows[(rows[:, MATCHED] == rows[:, WORDS]).all(axis=1) & (rows[:, CHUNKS] == 1), CHUNKS] = 0
        return rows

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, int]]]:
        unread = (len(caption) - _readable(caption) for caption, _ in self.token_pairs(examples))
        return [[{"words_not_aligned": count}] if count else [] for count in unread]

    def value(self, rows: Rows) -> float:
        return self.caption_values(rows.sum(axis=0, keepdims=True))[0]

    def caption_values(self, rows: Rows) -> list[float]:
        content, function = np.einsum("ikcs,k->cis", rows[:, MATCHES].reshape(-1, 4, 2, 2), MATCH_WEIGHTS)
        lengths = DELTA * (rows[:, WORDS] - rows[:, FUNCTION_WORDS]) + (1 - DELTA) * rows[:, FUNCTION_WORDS]
        with np.errstate(divide="ignore", invalid="ignore"):  # where nothing matches
            precision, recall = ((DELTA * content + (1 - DELTA) * function) / lengths).T
            mean = 1 / ((1 - ALPHA) / precision + ALPHA / recall)
            fragmentation = rows[:, CHUNKS] / rows[:, MATCHED].mean(axis=1)
        return list(np.nan_to_num(mean * (1 - GAMMA * fragmentation**BETA)).tolist())


def _readable(tokens: Tokens) -> int:
    """How many of a caption's tokens the program is given."""
    tokens = tokens[:MOST_TOKENS]
    if sum(map(len, tokens)) <= MOST_PIECES:
        return len(tokens)
    pieces = accumulate(len(_PIECE.findall(token)) for token in tokens)
    return len(list(takewhile(MOST_PIECES.__ge__, pieces)))


def _statistics(reply: str) -> list[float]:
    numbers = list(map(float, reply.split()))
    if len(numbers) != MATCHED.stop:
        raise ValueError(reply)
    return numbers
