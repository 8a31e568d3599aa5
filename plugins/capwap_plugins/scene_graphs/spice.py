"""SPICE (Anderson et al. 2016), by its authors' Java code."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from more_itertools import sliced

from capwap_eval import Corpus, Example, shared
from capwap_eval.toolkit import Resource, cached_results
from capwap_plugins._programs.checksums import check_jars
from capwap_plugins._programs.java import find_java, java_command, pycocoevalcap_folder
from capwap_plugins._programs.process import Program
from capwap_plugins._programs.sources import dependency, downloaded, first_that_works, take, with_maven
from capwap_plugins._tokens import SPLITTERS, Tokenizer
from capwap_plugins.scene_graphs.scoring import GraphMatch, Part, SceneGraphMetric, sentences_of

JAVA_PARTS = {
    "all": "All",
    "object": "Object",
    "attribute": "Attribute",
    "relation": "Relation",
    "colour": "Color",
    "count": "Cardinality",
    "size": "Size",
}
MOST_THREADS = 8
SAVED_TOGETHER = 1000


class CoreNlp(Resource):
    """Stanford CoreNLP 3.6.0 (370 MB), which parses captions for spice."""

    name, version = "corenlp", "3.6.0"
    url = "https://nlp.stanford.edu/software/stanford-corenlp-full-2015-12-09.zip"
    jars = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")

    def find(self) -> Path:
        own = pycocoevalcap_folder("SPICE") / "spice" / "lib"  # where pycocoevalcap puts it on its first use
        return own if all((own / jar).is_file() for jar in self.jars) else super().find()

    def install(self, draft: Path) -> None:
        lib = pycocoevalcap_folder("SPICE") / "spice" / "lib"
        artifact = "edu.stanford.nlp", "stanford-corenlp", self.version
        parts = dependency(*artifact, alone=True) + dependency(*artifact, "models", alone=True)

        def from_makers() -> None:
            take(downloaded(self.url, draft, check=False), self.jars, draft)
            check_jars(draft)  # Stanford publishes no checksum of the archive

        ways = [lambda: with_maven(parts, draft), from_makers]
        first_that_works("CoreNLP", draft, ways, f"Or put {' and '.join(self.jars)} in {lib}.")


def java_with_spice() -> list[str]:
    folder = pycocoevalcap_folder("SPICE") / "spice"
    java, corenlp = find_java("SPICE", 11, from_source=True), CoreNlp().find()
    jars = [*(corenlp / jar for jar in CoreNlp.jars), folder / "spice-1.0.jar", folder / "lib" / "*"]
    options = ["-Xmx6G"]
    if (os.cpu_count() or 1) > MOST_THREADS:  # each thread takes a few hundred MB
        options.append(f"-XX:ActiveProcessorCount={MOST_THREADS}")
    return java_command(java, [*options, "-cp", os.pathsep.join(map(str, jars))])


PROGRAM = Program("SPICE", lambda: [*java_with_spice(), str(Path(__file__).with_name("SpiceServer.java"))])


@shared
def java_matches(examples: Sequence[Example], tokenizer: Tokenizer) -> list[GraphMatch]:
    def for_java(text: str) -> str:
        return " . ".join(map(" ".join, sentences_of(text, SPLITTERS[tokenizer])))

    lines = [
        json.dumps({"test": for_java(each.caption), "refs": list(map(for_java, each.references or ()))})
        for each in examples
    ]

    def compute(new: list[str]) -> Iterator[tuple[str, list[Any]]]:
        for some in sliced(new, SAVED_TOGETHER):
            yield from zip(some, PROGRAM.ask_each(some, _parse_reply), strict=True)

    found = cached_results(["spice 1", CoreNlp.version], lines, compute)
    return [
        GraphMatch({part: tuple(row) for part, row in rows.items()}, list(map(tuple, tuples)))
        for rows, tuples in map(found.__getitem__, lines)
    ]


def _parse_reply(reply: str) -> list[Any]:
    (result,) = json.loads(reply)
    rows = {part: list(_row(result["scores"][name])) for part, name in JAVA_PARTS.items()}
    return [rows, [[each["tuple"], each["truth_value"]] for each in result["test_tuples"]]]


def _row(scores: dict[str, Any]) -> tuple[float, ...]:
    """With the counts of right, wrong and missed tuples, which the adapter for pycocoevalcap passes on."""
    score = min(scores["f"] or 0, 1)  # two synonyms that match one tuple can take the original's recall past 1
    return score, scores["f"] is not None, scores["tp"], scores["fp"], scores["fn"]


class Spice(SceneGraphMetric):
    """The F-score of the caption's objects, attributes and relations against the references'. It needs Java."""

    name = "spice"

    def __init__(self, part: Part = "all", tokenizer: Tokenizer = "ptb") -> None:
        super().__init__(part)
        self.tokenizer = tokenizer

    def prepare(self, corpus: Corpus) -> None:
        java_with_spice()

    def matches(self, examples: Sequence[Example]) -> list[GraphMatch]:
        return java_matches(examples, self.tokenizer)
