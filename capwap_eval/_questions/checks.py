"""The tests that a question must pass. Each gives the drafts that do."""

from collections import Counter
from collections.abc import Callable, Sequence

from more_itertools import map_reduce

from capwap_eval._base.text import normalise_answer
from capwap_eval._models.chat.model import ChatModel
from capwap_eval._models.chat.protocol import Prompt
from capwap_eval._models.reader.protocol import ChoosingReader
from capwap_eval._questions.drafting import tidied
from capwap_eval._questions.drafts import Draft, content_words, overlap

BLANK = "This is a picture."
ALIKE = 0.75  # the share of their content words that two questions have in common
MOST_GUESSED = 1
LEAST_YES, LEAD = 0.25, 2  # a small judge is slow to say yes to a colour, but puts the options in the right order


def distinct(drafts: Sequence[Draft]) -> list[Draft]:
    """Of an image's questions that ask the same, the first."""
    kept: list[Draft] = []
    for own in map_reduce(drafts, lambda each: each.subject).values():
        start = len(kept)
        for each in own:
            kept += [each] * (not any(_ask_the_same(each, other) for other in kept[start:]))
    return kept


def _ask_the_same(one: Draft, other: Draft) -> bool:
    shared = overlap(content_words(one.question), content_words(other.question))
    if one.answer and other.answer:
        return one.answer == other.answer and shared > 0
    return shared >= ALIKE and normalise_answer(one.question)[:2] == normalise_answer(other.question)[:2]


def answered_briefly(drafts: Sequence[Draft]) -> list[Draft]:
    """An answer that only repeats the question is none."""
    return [
        each
        for each in drafts
        if normalise_answer(each.answer) and not content_words(each.answer) <= content_words(each.question)
    ]


def not_guessed(drafts: Sequence[Draft], reader: ChoosingReader) -> list[Draft]:
    """With no caption, the reader must choose, once with the right option in each place; or else must answer."""
    turns = [(each, turn) for each in drafts if each.wrong for turn in range(len(each.options))]
    tries = [(each, each.options[turn:] + each.options[:turn]) for each, turn in turns]
    guessed = _times_chosen(tries, reader, lambda _: BLANK, may_decline=False)
    given = _read_rightly(drafts, reader, lambda _: BLANK)
    return [each for each in drafts if guessed[each] <= MOST_GUESSED and each not in given]


def _times_chosen(
    tries: Sequence[tuple[Draft, list[str]]], reader: ChoosingReader, text_of: Callable[[Draft], str], may_decline: bool
) -> Counter[Draft]:
    chances = reader.choose([(each.question, options, text_of(each), may_decline) for each, options in tries])
    return Counter(each for (each, options), own in zip(tries, chances, strict=True) if _picks(own, options, each))


def _read_rightly(drafts: Sequence[Draft], reader: ChoosingReader, text_of: Callable[[Draft], str]) -> set[Draft]:
    """Of the open questions."""
    asked = [each for each in drafts if not each.wrong]
    answers = reader.read([(each.question, text_of(each)) for each in asked])
    return {
        x for x, own in zip(asked, answers, strict=True) if content_words(tidied(own.text)) == content_words(x.answer)
    }


def shown_by_picture(drafts: Sequence[Draft], judge: ChatModel) -> list[Draft]:
    """The judge is asked of each option alone, so that no place in a list is favoured. Two good ones are too many."""
    prompts = [
        Prompt(
            f'Answer yes or no. To the question "{each.question}", is the right answer "{option}"?',
            each.subject.picture,
        )
        for each in drafts
        for option in each.options
    ]
    yeses = iter([yes for yes, _ in judge.choose(prompts, ["yes", "no"])])
    found = [(each, {option: next(yeses) for option in each.options}) for each in drafts]
    return [each for each, own in found if own[each.answer] > max([LEAST_YES, *(LEAD * own[x] for x in each.wrong)])]


def shown_by_references(drafts: Sequence[Draft], reader: ChoosingReader) -> list[Draft]:
    """In two orders of the options."""
    tries = [(each, each.options[::step]) for each in drafts if each.wrong for step in (1, -1)]
    right = _times_chosen(tries, reader, lambda each: each.subject.description, may_decline=True)
    given = _read_rightly(drafts, reader, lambda each: each.subject.description)
    return [each for each in drafts if right[each] == 2 or each in given]


def _picks(chances: Sequence[float], options: Sequence[str], draft: Draft) -> bool:
    return chances[options.index(draft.answer)] == max(chances) and chances.count(max(chances)) == 1
