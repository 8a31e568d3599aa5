"""What the option `careful` adds to CHAIR: "no people or cars" names no object, and "a freight car" is no car."""

import re
from collections.abc import Iterable, Sequence

from capwap_plugins._tokens import word_set
from capwap_plugins.hallucination.mentions import CONTEXTUAL, Mention, MentionFinder, Rules, phrases
from capwap_plugins.hallucination.vocabulary import Vocabulary

HYPHENS = re.compile("[\u2010\u2011]")
LONGEST_ITEM = 4  # in words, as in "other clearly visible people"
LONGEST_LIST = 40  # in words. Without a limit, a loop of denials would take quadratic time.

# The lists in this module are model-written.
_OF_A_TRAIN = """freight car, cargo car, box car, boxcar, railroad car, railway car, tank car, tanker car, coal car,
    hopper car, dining car, sleeper car, sleeping car, baggage car, engine car, caboose car, tram car, metro car"""
_OTHER_THINGS = "elevator car, bumper car, side car, sea horse, saw horse, sea cow"
_IN_A_TRAIN = word_set("passenger its")  # before "car", in a text that names a train
# After an object's name, these make the name of another thing: "a dog leash", "a pizza shop".
_HEADS = word_set(
    """shop shops store stores restaurant dealership factory museum station stations depot terminal shelter hangar
    enclosure pen pasture lane lanes route routes schedule ticket tickets parking wash repair rental sign signs logo
    logos symbol icon emblem sticker stickers print pattern patterns design motif theme costume costumes food treats
    leash collar kennel crate carrier rack racks holder holders hanger charger cable cord opener cutter dough recipe
    flavor flavour keys seed seeds"""
)
_MODIFIED = word_set(
    "person bowl knife oven remote bed bottle cake donut sandwich book"
)  # "a dog bowl", "a bus driver"

_SEEN = "(?:visible|present|seen|shown|pictured|depicted|in sight|in view)"
_DENIAL = re.compile(
    r"""(?<![^ ])(?:
        no | without | neither | nor | zero | lacks | lacking | (?:lack|absence|devoid|free|empty|instead)\ of
        | rather\ than | (?:not|['\u2019]\ t|cannot|never)(?:\ even)?(?=\ (?:a|an|any)\ )
        | (?:not|['\u2019]\ t|cannot|never)\ (?:(?:appear|seem)\ to\ )?
          (?:be|have|show|see|contain|include|feature|depict|wear|wearing|holding|carrying)
          (?!\ (?:the|his|her|its|their)\ )
    )(?:\ (?:visible\ |other\ |clear\ )?(?:signs?|traces?|evidence|indication|presence)\ of)?(?![^ ])""",
    re.VERBOSE,
)
_ABSENT = re.compile(rf"(?:is|are) (?:absent|nowhere|not {_SEEN})\b|(?:isn|aren) ['\u2019] t {_SEEN}\b")
_DETERMINERS = word_set("a an any the his her its their")
_JOINERS = word_set(", or nor and")
# No item of a list goes on past these.
_ENDS_AN_ITEM = word_set(
    """a an the his her its their some several many two three four five one but only just except besides than doubt
    longer matter more less fewer is are was were be been has have had can could do does that which who where when
    while as because so if though although yet there here it he she they on in at of to by for from with
    without near next beside behind under over above below around inside outside into onto across along through between
    against"""
)


class CarefulFinder(MentionFinder):
    def __init__(self, vocabulary: Vocabulary, rules: Rules, labels: Iterable[str]) -> None:
        super().__init__(vocabulary, rules, labels)
        train = self.vocabulary.objects.get(("train",))
        others = CONTEXTUAL.other_things | phrases(_OTHER_THINGS)
        self.add_names({**dict.fromkeys(others), **dict.fromkeys(phrases(_OF_A_TRAIN), train)})

    def lowered(self, text: str) -> str:
        """A typographic hyphen does not part a name."""
        return HYPHENS.sub("-", text.lower())

    def words_of(self, text: str) -> list[str]:
        """Nor does emphasis."""
        return [word for word in super().words_of(text) if word not in ("*", "`")]

    def meant(self, words: Sequence[str], found: Sequence[Mention]) -> list[Mention]:
        found = super().meant(words, found)
        starts, ends = {each.start: each for each in found}, {each.end for each in found}
        denied = _denied(words, starts)
        kept = [
            each
            for each in found
            if each.start not in denied
            and not _ABSENT.match(" ".join(words[each.end : each.end + 5]))
            and not _modifies(words, each, starts, ends)
        ]
        if any(each.object == "train" for each in kept):
            return [each for each in kept if not _is_carriage(words, each)]
        return kept


def _is_carriage(words: Sequence[str], mention: Mention) -> bool:
    before = words[mention.start - 1] if mention.start else ""
    return words[mention.start] in ("car", "cars") and before in _IN_A_TRAIN


def _modifies(words: Sequence[str], mention: Mention, starts: dict[int, Mention], ends: set[int]) -> bool:
    """Whether the name only says what kind of thing the next word is."""
    name = words[mention.end - 1]
    if mention.object == "person" or mention.end == len(words) or (name.endswith("s") and name != "bus"):
        return False
    if head := starts.get(mention.end):
        # Longer runs of names are lists, which must not hide their objects.
        is_pair = mention.start not in ends and head.end not in starts
        is_role = head.object != "person" or words[head.start].removesuffix("s") in ("driver", "vendor", "passenger")
        return is_pair and is_role and head.object in _MODIFIED - {mention.object}
    return words[mention.end] in _HEADS


def _denied(words: Sequence[str], starts: dict[int, Mention]) -> set[int]:
    """The positions of the words that a denial covers."""
    text = " ".join(words)
    denied: set[int] = set()
    position = offset = 0
    for match in _DENIAL.finditer(text):
        position, offset = position + text.count(" ", offset, match.end()), match.end()
        denied.update(range(position + 1, _end_of_list(words, position + 1, starts)))
    return denied


def _end_of_list(words: Sequence[str], start: int, starts: dict[int, Mention]) -> int:
    """Items after a comma belong to the list only if "or" or "and" closes it: "no leash, dogs run" does not."""
    end = position = _end_of_item(words, start + (_at(words, start) in _DETERMINERS), starts)
    while _at(words, position) in _JOINERS and position < start + LONGEST_LIST:
        position += _at(words, position) == "," and _at(words, position + 1) in _JOINERS
        joiner, first = words[position], position + 1
        first += joiner in ("or", "nor") and _at(words, first) in _DETERMINERS
        position = _end_of_item(words, first, starts)
        if position == first:
            break
        if joiner in ("or", "nor") or (joiner == "and" and _closes_the_clause(words, position)):
            end = position
    return end


def _closes_the_clause(words: Sequence[str], position: int) -> bool:
    """Both are denied in "no cars and people", but not in "no cars and people are walking"."""
    after = _at(words, position)
    return not after.isalpha() or after in ("in", "visible", "present")


def _end_of_item(words: Sequence[str], start: int, starts: dict[int, Mention]) -> int:
    """An item ends with its first object, or before what looks like a verb: "no shirt riding horses"."""
    for position in range(start, start + LONGEST_ITEM):
        word = _at(words, position)
        if position in starts:
            end = starts[position].end
            return starts[end].end if end in starts else end
        if not word[:1].isalnum() or word in _ENDS_AN_ITEM or word in _JOINERS:
            return position
        if position > start and word.endswith(("s", "ing")):
            return position + 1
    return start + LONGEST_ITEM


def _at(words: Sequence[str], position: int) -> str:
    return words[position] if position < len(words) else ""
