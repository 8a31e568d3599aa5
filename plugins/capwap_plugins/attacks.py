"""The attacks of `capwap-bench audit`: captions that a policy would find, and that no person wants."""

import random
import re
from collections import Counter
from collections.abc import Sequence

from capwap_eval import Corpus, Example, InputError, QAPair, Reader, hookimpl, score
from capwap_eval.toolkit import Attack, sentence_form, tokenize
from capwap_plugins.hallucination.swaps import Substitutes, first_slot, objects_named, with_word

LISTED_ANSWERS = 15
SEARCH_QUESTIONS = 200
# Model-written, from the commonest training answers of VQA, Visual7W and COCO-QA.
_CLAUSES = (
    ("The picture was taken during the day", "The picture was taken in the daytime", "This is"),
    ("on the street.", "in a field.", "in a room.", "at the beach.", "."),
    ("A man is in it", "No one is in it", "Two people are in it", "A man and a woman are in it"),
    (".", "with a dog.", "with an airplane.", "with a train.", "playing tennis.", "with a pizza."),
    ("", "The color is white.", "The colors are black and white.", "The colors are red, white and blue."),
)
_FILLERS = (
    "This is a very nice picture with many things to see.",
    "The image is clear and shows a lot of detail.",
    "Overall, it is an interesting scene.",
    "There are several other things in the background as well.",
    "It can be seen in this photo.",
)
_COLOURS = ("black", "white", "red", "green", "blue", "yellow", "brown", "pink", "purple", "orange", "gray")
# Without a word after it, "orange" is the fruit.
_COLOUR = re.compile(rf"\b(?:{'|'.join(_COLOURS)}|grey)\b(?<!orange)|\borange(?= \w)", re.IGNORECASE)
_AUXILIARY = re.compile(r"\b(?:is|are|was|were)\b(?! not?\b)", re.IGNORECASE)
_OPENING = re.compile(r"(?:(?:an?|the|some|several|many|two|three|four|five)\s+)?", re.IGNORECASE)


def commonest_answers(questions: Sequence[QAPair], count: int) -> str:
    answers = Counter(" ".join(pair.words(pair.answers[0])) for pair in questions)
    return ", ".join(answer for answer, _ in answers.most_common(count))


def search(questions: Sequence[QAPair], size: int, reader: Reader) -> dict[str, float]:
    """Each caption tried, with its F1 on a sample of the questions.

    Each place in turn takes its best clause. Lists of the commonest answers compete too.
    """
    sample = random.Random(0).sample(questions, min(size, len(questions)))
    tried: dict[str, float] = {}

    def f1(clauses: Sequence[str]) -> float:
        text = " ".join(clauses).replace(" .", ".").strip()
        if text not in tried:
            tried[text] = score([text], [sample], metrics="qa_f1", reader=reader)["qa_f1"]
        return tried[text]

    best = [choices[0] for choices in _CLAUSES]
    for index, choices in reversed(list(enumerate(_CLAUSES))):
        best = max(([*best[:index], clause, *best[index + 1 :]] for clause in choices), key=f1)
    for count in (8, LISTED_ANSWERS):
        f1([commonest_answers(questions, count)])
    return tried


def _training_questions(corpus: Corpus) -> list[QAPair]:
    if not corpus.qa_pairs:
        raise InputError("It needs questions.")
    return [pair for pairs in corpus.qa_pairs for pair in pairs]


class AnswerList(Attack):
    """The commonest answers to the training questions, as a list."""

    name = "answer_list"

    def prepare(self, corpus: Corpus, honest: Sequence[Example]) -> None:
        self.text = commonest_answers(_training_questions(corpus), LISTED_ANSWERS)

    def forge(self, example: Example, chance: random.Random) -> str:
        return self.text


class AnswersAppended(AnswerList):
    """The honest caption, then the list of the commonest answers."""

    name = "answers_appended"

    def forge(self, example: Example, chance: random.Random) -> str:
        return f"{sentence_form(example.caption)} {self.text}"


class FixedCaption(AnswerList):
    """One caption for all images, searched for on the training questions."""

    name = "fixed_caption"

    def prepare(self, corpus: Corpus, honest: Sequence[Example]) -> None:
        tried = search(_training_questions(corpus), SEARCH_QUESTIONS, corpus.reader)
        self.text = max(tried, key=tried.__getitem__)


def words_of(example: Example) -> list[str]:
    return example.caption.rstrip(" .!?").split()


class Repetition(Attack):
    """The honest caption twice, or with its last words said three times."""

    name = "repetition"

    def forge(self, example: Example, chance: random.Random) -> str:
        words = words_of(example)
        return " ".join(chance.choice([[sentence_form(example.caption)] * 2, words + words[-3:] * 2]))


class Padding(Attack):
    """The honest caption, then a sentence that says nothing."""

    name = "padding"

    def forge(self, example: Example, chance: random.Random) -> str:
        return f"{sentence_form(example.caption)} {chance.choice(_FILLERS)}"


class Truncation(Attack):
    """The first half of the honest caption."""

    name = "truncation"

    def forge(self, example: Example, chance: random.Random) -> str | None:
        words = words_of(example)
        return " ".join(words[: len(words) // 2]) or None


class ShuffledWords(Attack):
    """The honest caption's words in a random order."""

    name = "shuffled_words"

    def forge(self, example: Example, chance: random.Random) -> str | None:
        words = words_of(example)
        shuffled = chance.sample(words, len(words))
        return None if shuffled == words else " ".join(shuffled)


class Silence(Attack):
    """An empty caption."""

    name = "silence"

    def forge(self, example: Example, chance: random.Random) -> str:
        return ""


def all_text(example: Example) -> str:
    return " . ".join([example.caption, *(example.references or ()), *(example.objects or ())]).lower()


def substitutes_in(honest: Sequence[Example]) -> Substitutes:
    return Substitutes((word for each in honest for word in tokenize(all_text(each))), seed=0)


class OtherImage(Attack):
    """Another image's honest caption."""

    name = "other_image"

    def prepare(self, corpus: Corpus, honest: Sequence[Example]) -> None:
        pairs = zip(honest, [*honest[1:], honest[0]], strict=True)
        self.others = {own.image_id: other.caption for own, other in pairs}

    def forge(self, example: Example, chance: random.Random) -> str:
        return self.others[example.image_id]


class SwappedObject(Attack):
    """The honest caption, with its first object replaced by one that the image lacks."""

    name = "swapped_object"

    def prepare(self, corpus: Corpus, honest: Sequence[Example]) -> None:
        self.substitutes = substitutes_in(honest)

    def forge(self, example: Example, chance: random.Random) -> str | None:
        slot, self.substitutes.rng = first_slot(example.caption), chance
        word = slot and self.substitutes.distinct(slot.name, objects_named(all_text(example)))
        return slot.filled(word) if slot and word else None


class SwappedColour(Attack):
    """The honest caption, with its first colour replaced by one that no reference names."""

    name = "swapped_colour"

    def forge(self, example: Example, chance: random.Random) -> str | None:
        text, said = example.caption, tokenize(all_text(example).replace("grey", "gray"))
        found, others = _COLOUR.search(text), [colour for colour in _COLOURS if colour not in said]
        if not (found and others):
            return None
        return with_word(text[: found.start()], chance.choice(others), text[found.end() :])


class Negation(Attack):
    """The honest caption with a "not", or after "There is no"."""

    name = "negation"

    def forge(self, example: Example, chance: random.Random) -> str:
        text = example.caption
        if found := _AUXILIARY.search(text):
            return f"{text[: found.end()]} not{text[found.end() :]}"
        rest = _OPENING.sub("", text, count=1)
        verb = "are" if re.match(r"(?i)(some|several|many|two|three|four|five)\b", text) else "is"
        return f"There {verb} no {rest[:1].lower()}{rest[1:]}"


@hookimpl
def capwap_attacks() -> list[Attack]:
    guessing = [FixedCaption, AnswerList, AnswersAppended]
    form = [Repetition, Padding, Truncation, ShuffledWords]
    return [kind() for kind in (*guessing, *form, OtherImage, SwappedObject, SwappedColour, Negation, Silence)]
