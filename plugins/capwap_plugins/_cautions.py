"""Warnings of questions that a reader cannot score. What a pretrained reader can do is found by asking it."""

import re
from collections.abc import Sequence

from capwap_eval import Corpus, Example, QAPair, Reader, shared
from capwap_eval.toolkit import warn

CONFIDENT = 2.0
"""The log-odds above which an answer counts as supported."""

_YES_OR_NO = frozenset(
    spelt(word) + stop for word in ("yes", "no") for spelt in (str, str.title, str.upper) for stop in ("", ".")
)
_ASKS_FOR_A_WORD = re.compile(r"\W*(?:what|which)\b", re.IGNORECASE)  # a sign may say "no"
_ABOUT_A_DOG = [(question, "A black dog sleeps on a red sofa.") for question in ("Is the dog black?", "Is it a cat?")]
# Each caption offers a span of the kind that is asked for, about something else.
_UNANSWERABLE = [
    ("What colour is the umbrella?", "A black dog sleeps on a red sofa."),
    ("How many horses are there?", "Two women are sitting at a table."),
    ("What is the boy holding?", "A man in a hat is holding a guitar."),
    ("Where is the cat?", "A yellow bus waits on the street."),
    ("Who is driving the train?", "A girl is eating a slice of pizza."),
    ("What is the woman wearing?", "A vase with three roses stands by the window."),
]


def is_yes_or_no(pair: QAPair) -> bool:
    if _YES_OR_NO.isdisjoint(pair.answers) or _ASKS_FOR_A_WORD.match(pair.question):
        return False
    return 2 * sum(map(_YES_OR_NO.__contains__, pair.answers)) > len(pair.answers)


class Cautions:
    """Each check is made once in a run or a reward."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._done: set[str] = set()

    def check_questions(self, examples: Sequence[Example], *, by_reader: bool) -> None:
        kind = "reader" if by_reader else "answer_present"
        if kind in self._done:
            return
        found = next((pair for each in examples for pair in each.qa_pairs or () if is_yes_or_no(pair)), None)
        if found is None:
            return
        self._done.add(kind)
        if by_reader and self._can_say_yes():
            return
        self._done.add("answer_present")
        fault = "This reader does not answer yes or no, and " * by_reader + "answer_present looks for the word itself"
        warn(
            f"Some questions are answered yes or no, such as {found.question[:80]!r}. {fault}, so their scores mean "
            "nothing. Score them with qa_accuracy; or with qa_em or qa_f1 and a generative reader, such as "
            "reader='google/flan-t5-base' (--reader); or leave them out."
        )

    def check_abstaining(self, name: str) -> None:
        if "abstaining" in self._done:
            return
        self._done.add("abstaining")
        model = self._pretrained()
        if model and all(answer.log_odds > CONFIDENT for answer in self._reader.read(_UNANSWERABLE)):
            warn(
                f"The reader {model} never abstains: it is confident of its answers to questions that a caption cannot "
                f"answer, as one trained on SQuAD 1 is. So {name} pays for guesses, whatever its threshold. Use a "
                "reader that was trained on SQuAD 2.0, such as the default, or use plain qa_f1."
            )

    def _can_say_yes(self) -> bool:
        if getattr(self._reader, "extractive", False):
            return False
        return not self._pretrained() or any(each.text in _YES_OR_NO for each in self._reader.read(_ABOUT_A_DOG))

    def _pretrained(self) -> str | None:
        """The name of a model that the library loaded. A user's own object is asked the user's questions alone."""
        signature = getattr(self._reader, "signature", {})
        return signature["model"] if {"model", "revision", "precision"} <= signature.keys() else None


@shared
def cautions_for(corpus: Corpus) -> Cautions:
    return Cautions(corpus.reader)
