"""Dependency trees from spaCy's small English model."""

import functools
import importlib.util
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from capwap_eval.toolkit import Resource, require
from capwap_plugins._programs.sources import downloaded, first_that_works, take, with_micromamba
from capwap_plugins._tokens import Tokens

BATCH_SIZE = 512
_INFLECTED = {"NNS": "NOUN", "NNPS": "NOUN", **dict.fromkeys(("VBD", "VBG", "VBN", "VBP", "VBZ"), "VERB")}
_IRREGULAR = {**dict.fromkeys(("'s", "'re", "am", "are", "is"), "be"), "lying": "lie", "people": "person"}
# Names that are not a kind of their last word, or that the parser takes for a verb. It is shown a plain noun instead.
_NAMES = ("cell phone", "french fry", "hot dog", "ice cream", "living room", "parking lot", "stop sign", "teddy bear")
_SINGULARS = {f"{name}s".replace("frys", "fries"): name for name in _NAMES}
_STAND_INS = {**dict.fromkeys(_NAMES, "basket"), **dict.fromkeys(_SINGULARS, "baskets")}


class SpacyModel(Resource):
    """spaCy's model en_core_web_sm (13 MB), which parses captions for faithfulness and spice_fast."""

    name, version = "spacy", "3.8.0"
    package, needed_by = "en_core_web_sm", "spice_fast"

    @property
    def model(self) -> str:
        return f"{self.package}-{self.version}"

    @property
    def url(self) -> str:
        return f"https://github.com/explosion/spacy-models/releases/download/{self.model}/{self.model}-py3-none-any.whl"

    def find(self) -> Path:
        require("spacy", self.needed_by)
        package = importlib.util.find_spec(self.package)
        if package and package.origin and (installed := Path(package.origin).with_name(self.model)).is_dir():
            return installed
        return super().find() / self.model

    def install(self, draft: Path) -> None:
        require("spacy", self.needed_by)
        downloads = with_micromamba(f"spacy-model-{self.package}={self.version}", draft), downloaded(self.url, draft)
        ways = [functools.partial(take, each, [self.model], draft) for each in downloads]
        first_that_works("spaCy's model", draft, ways, f"Or install {self.model} with pip.")


@dataclass(eq=False, slots=True)
class Word:
    text: str
    lemma: str
    tag: str  # the Penn Treebank part of speech
    role: str  # its dependency on its head
    head: "Word | None" = None
    children: "list[Word]" = field(default_factory=list)

    def with_role(self, *roles: str) -> "list[Word]":
        return [child for child in self.children if child.role in roles]


@functools.cache
def _pipeline(model: Path) -> Any:
    import spacy
    from thinc.api import NumpyOps

    # The attribute ruler and the lemmatizer would double the time. Lemmas are looked up once a word instead.
    nlp = spacy.load(model, exclude=["ner", "senter", "attribute_ruler"], disable=["lemmatizer"])
    threaded = NumpyOps(use_blis=False)  # NumPy's matrix product uses every core
    for layer in nlp.get_pipe("tok2vec").model.walk():
        layer.ops = threaded
    return nlp


def parse(sentences: Sequence[Tokens], model: Path) -> Iterator[list[Word]]:
    """The words of each sentence. It is parsed with a capital and a full stop, as the model's training text was."""
    from spacy.tokens import Doc

    nlp = _pipeline(model)
    sentences = list(map(_with_names_joined, sentences))
    shown = ([_STAND_INS.get(token, token) for token in each] for each in sentences)
    documents = (
        Doc(nlp.vocab, [first.capitalize(), *rest, "."], sent_starts=[True] + [False] * (len(rest) + 1))
        for first, *rest in shown
    )
    name = functools.cache(nlp.vocab.strings.__getitem__)
    for tokens, document in zip(sentences, nlp.pipe(documents, batch_size=BATCH_SIZE), strict=True):
        rows = document.to_array(["TAG", "DEP", "HEAD"])
        texts = [*tokens, "."]
        words = [
            Word(text, lemma_of(text, name(tag), model), name(tag), name(role))
            for text, (tag, role) in zip(texts, rows[:, :2].tolist(), strict=True)
        ]
        for position, (word, offset) in enumerate(zip(words, rows[:, 2].astype("int64").tolist(), strict=True)):
            if offset:
                word.head = words[position + offset]
                word.head.children.append(word)
        yield words


def _with_names_joined(tokens: Tokens) -> list[str]:
    joined: list[str] = []
    for token in tokens:
        if joined and f"{joined[-1]} {token}" in _STAND_INS:
            joined[-1] += f" {token}"
        else:
            joined.append(token)
    return joined


@functools.lru_cache(maxsize=100_000)
def lemma_of(text: str, tag: str, model: Path) -> str:
    from spacy.tokens import Doc

    if text in _IRREGULAR or text in _SINGULARS or tag not in _INFLECTED:
        return _IRREGULAR.get(text) or _SINGULARS.get(text, text)
    nlp = _pipeline(model)
    return str(nlp.get_pipe("lemmatizer").rule_lemmatize(Doc(nlp.vocab, [text], pos=[_INFLECTED[tag]])[0])[0])
