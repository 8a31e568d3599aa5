"""Find the objects that a text names, and leave out a name that does not mean its object: "an orange cat"."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from capwap_plugins._tokens import word_set
from capwap_plugins.hallucination.vocabulary import LONGEST_NAME, WORD, Phrase, Vocabulary, forms_of


@dataclass(frozen=True)
class Mention:
    object: str
    start: int
    end: int


@dataclass(frozen=True)
class Rules:
    other_things: frozenset[Phrase]  # phrases that hold an object's name and are something else
    is_meant: Callable[[Sequence[str], Mention, Sequence[Mention]], bool]
    """Given the words, a mention, and the next two mentions."""


def phrases(text: str) -> frozenset[Phrase]:
    return frozenset(form for name in text.split(",") for form in forms_of(tuple(name.split())))


_ANIMALS = word_set("bird cat dog horse sheep cow elephant bear zebra giraffe")
_ANIMAL_WORDS = phrases(f"{','.join(_ANIMALS)},animal,cub")
_OTHER_ANIMALS = phrases("deer,goat,lion,monkey")
_CARRIERS = phrases("jet,train")
_LINKS = word_set("and a an her its the")
_VEHICLES = word_set("airplane boat bus car train truck")
_AGES_AND_SEXES = word_set("adult baby father female infant male mother mom")
_COLOURS = word_set("beige black blue brown cream gold gray green grey pink purple red silver tan teal white yellow")
_BEFORE_A_COLOUR = word_set(
    "is are was were be in of painted bright dark light pale neon burnt vibrant colored coloured mostly all turning"
)
_AFTER_A_FRUIT = word_set(
    """and or on in at with next beside near by inside atop from to into for is are was that which has sits sitting
    rests resting lies lying laying placed cut sliced peeled being hanging half halves slice slices wedge wedges
    segment segments peel peels"""
)


def _in_original(words: Sequence[str], mention: Mention, following: Sequence[Mention]) -> bool:
    word, after = " ".join(words[mention.start : mention.end]), tuple(words[mention.end : mention.end + 1])
    if word in ("baby", "babies", "adult", "adults"):
        return after not in _ANIMAL_WORDS
    if word in ("passenger", "passengers"):
        return after not in _CARRIERS
    return word not in ("seat", "seats") or not ("toilet" in words or "toilets" in words)


def _in_context(words: Sequence[str], mention: Mention, following: Sequence[Mention]) -> bool:
    word = words[mention.start]
    if word == "orange":
        return _is_fruit(words[max(mention.start - 2, 0) : mention.start], words[mention.end : mention.end + 2])
    if word in _AGES_AND_SEXES:
        return not _describes_animal(words, mention, following)
    if word in ("passenger", "commuter", "tourist"):
        return not any(each.start == mention.end and each.object in _VEHICLES for each in following)
    return True


def _is_fruit(before: Sequence[str], after: Sequence[str]) -> bool:
    joiners = ("and", "or", ",", "/", "&")
    if _COLOURS.intersection(pair[1] for pair in (before[::-1], after) if len(pair) == 2 and pair[0] in joiners):
        return False
    if after and after[0].isalnum() and after[0] not in _AFTER_A_FRUIT:
        return False
    is_piece = before[-1:] == ["of"] and before[0].startswith(("slice", "piece", "wedge", "half", "segment"))
    is_cut = bool(after) and after[0].startswith(("slice", "wedge", "hal", "segment", "peel"))
    return is_piece or is_cut or not (before and before[-1] in _BEFORE_A_COLOUR)


def _describes_animal(words: Sequence[str], mention: Mention, following: Sequence[Mention]) -> bool:
    """As in "a baby polar bear" and "a mother and her baby giraffe", but not in "a baby and a dog"."""
    position = ahead = mention.end
    while ahead < min(position + 2, len(words)) and words[ahead] in _LINKS:
        ahead += 1
    if ahead < len(words) and words[ahead] in _AGES_AND_SEXES:
        position = ahead + 1
    if position < len(words) and (words[position] in _COLOURS or words[position] in ("polar", "african", "asian")):
        position += 1
    word = tuple(words[position : position + 1])
    is_named = any(each.start == position and each.object in _ANIMALS for each in following)
    return is_named or word in _ANIMAL_WORDS or word in _OTHER_ANIMALS


ORIGINAL = Rules(phrases("train track"), _in_original)  # those of Rohrbach et al.'s script, for a table from a file

CONTEXTUAL = Rules(
    phrases(
        """train track, train station, train platform, train yard, train crossing, bus stop, bus station, bus lane,
        bus terminal, bike lane, bike rack, bike path, bike trail, bicycle rack, bicycle lane, car seat, car park,
        cable car, boat dock, jet ski, jet bridge, truck bed, flower bed, river bed, garden bed, dog bed, cat bed,
        pet bed, bed of rice, bed of lettuce, bed room, dog park, bird feeder, bird bath, bird house, bird cage,
        horse trailer, zebra crossing, zebra print, ski slope, ski lift, ski pole, ski resort, ski gear, ski suit,
        ski jacket, ski boot, ski goggle, ski trail, ski run, ski area, ski lodge, ski hill, ski jump, ski outfit,
        skateboard park, skateboard ramp, chair lift, ball game, ball park, ball field, ball cap, at bat, to bat,
        pizza box, pizza cutter, pizza place, pizza sauce, cake stand, donut shop, doughnut shop, apple juice,
        apple pie, apple tree, apple logo, apple computer, banana peel, banana tree, banana leaf, banana bread,
        coffee table, end table, side table, bedside table, night table, pool table, table cloth, table lamp,
        toilet paper, toilet brush, mouse pad, mickey mouse, oven mitt, remote area, remote location, phone booth,
        phone number, pay phone, book shelf, book case, dvd player, cd player, record player, pitcher of, fork lift,
        water pitcher, pedestrian crossing, pedestrian bridge, pedestrian walkway, cowboy hat, cowboy boot,
        baby bottle, baby stroller, baby carriage, passenger seat, passenger side, man made"""
    ),
    _in_context,
)


class MentionFinder:
    """Takes the longest name at each place. A label outranks a rule, so a user's "coffee table" is an object."""

    def __init__(self, vocabulary: Vocabulary, rules: Rules, labels: Iterable[str]) -> None:
        self.rules = rules
        self.vocabulary = Vocabulary({**vocabulary.objects, **vocabulary.additions(labels)})
        self._names: dict[Phrase, str | None] = dict(self.vocabulary.objects)
        self.add_names(dict.fromkeys(rules.other_things))

    def add_names(self, names: Mapping[Phrase, str | None]) -> None:
        """Those that it lacks. None stands for something that is no object."""
        self._names = {**names, **self._names}
        # For each word, the length of the longest name that starts with it.
        self._longest = {phrase[0]: min(len(phrase), LONGEST_NAME) for phrase in sorted(self._names, key=len)}

    def mentions(self, text: str, more: Mapping[Phrase, str]) -> list[tuple[str, str]]:
        """Each mention's words and object, repeats included. `more` adds names for this text alone."""
        words = self.words_of(text)
        return [(" ".join(words[each.start : each.end]), each.object) for each in self._find(words, more)]

    def places(self, text: str, more: Mapping[Phrase, str]) -> list[tuple[int, int]]:
        """Where each of the mentions starts and ends in the text."""
        words, lower = self.words_of(text), self.lowered(text)
        starts, end = [], 0
        for word in words:
            starts.append(lower.index(word, end))
            end = starts[-1] + len(word)
        origin = [position for position, letter in enumerate(text) for _ in letter.lower()]  # a dotted I becomes two
        return [
            (origin[starts[each.start]], origin[starts[each.end - 1] + len(words[each.end - 1]) - 1] + 1)
            for each in self._find(words, more)
        ]

    def _find(self, words: Sequence[str], more: Mapping[Phrase, str]) -> list[Mention]:
        names: Mapping[Phrase, str | None] = ChainMap(dict(more), self._names) if more else self._names
        found, start = [], 0
        while start < len(words):
            end = start + 1
            first = words[start].partition("-")[0]
            for length in range(LONGEST_NAME if more else self._longest.get(first, 0), 0, -1):
                # "teddy-bear" is a teddy bear, but "bear-shaped" is no bear.
                phrase = tuple("-".join(words[start : start + length]).split("-"))
                if start + length <= len(words) and phrase in names:
                    end = start + length
                    if name := names[phrase]:
                        found.append(Mention(name, start, end))
                    break
            start = end
        return self.meant(words, found)

    def lowered(self, text: str) -> str:
        return text.lower()

    def words_of(self, text: str) -> list[str]:
        return WORD.findall(self.lowered(text))

    def meant(self, words: Sequence[str], found: Sequence[Mention]) -> list[Mention]:
        is_meant = self.rules.is_meant
        return [each for index, each in enumerate(found, start=1) if is_meant(words, each, found[index : index + 2])]
