"""The small facts of a parsed sentence, each as a noun phrase: "a dog", "a black dog", "a dog lying on a sofa"."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from capwap_plugins.pictures import lexicon
from capwap_plugins.pictures.things import (
    Token,
    after_of,
    children,
    is_noun,
    is_placeholder,
    is_plural,
    is_thing,
    is_viewer,
    name_start,
    participle,
    phrase,
    things_in,
    with_conjuncts,
    words,
)

LONGEST_ATTRIBUTE = 6
MOST_JOINED = 6  # of the subjects or the objects of one word, whose pairs would otherwise grow as a square


@dataclass(frozen=True)
class Fact:
    phrase: str
    is_plural: bool
    first: int  # The tokens that say what this fact adds to the others: the noun, the adjective, or the relation.
    last: int
    is_denied: bool = False
    name: str = ""  # of the thing, if the fact is only that it is there
    is_given: bool = False  # whether the sentence takes that for granted, as "the dog" does


@dataclass(frozen=True)
class Subject:
    phrase: str
    is_plural: bool
    noun: Token | None = None


class FactFinder:
    """Reads one caption's sentences in order, so that a pronoun can stand for an earlier subject."""

    def __init__(self) -> None:
        self._topic: dict[bool, Subject] = {}  # the latest subject, by whether it is plural
        self._named: set[str] = set()

    def facts(self, sentence: Any) -> list[Fact]:
        found: list[Fact] = []
        for word in sentence:
            if is_thing(word) or (is_noun(word) and (word.lemma_.lower() in lexicon.SETTINGS or is_placeholder(word))):
                found += self._of_noun(word)
            elif word.pos_ in ("VERB", "AUX") and word.dep_ not in ("aux", "auxpass", "amod", "compound", "prep"):
                found += self._of_verb(word)
            if is_noun(word):
                for subject in map(_subject, things_in(word)[:1] if not _is_absent(word) else ()):
                    found += _relations(subject, "", word)
        for thing in (each for word in sentence if word.dep_ in ("nsubj", "nsubjpass") for each in things_in(word)[:1]):
            self._topic[is_plural(thing)] = _subject(thing)
        return self._without_given(found)

    def _without_given(self, facts: list[Fact]) -> list[Fact]:
        """ "The dog is black" is one claim, not two. It is marked at the dog too, if this is its first mention."""
        larger, bare = [each for each in facts if not each.name], []
        for thing in (each for each in facts if each.name and each.name not in self._named):
            self._named.add(thing.name)
            about = [each for each in larger if f" {thing.name} " in f" {each.phrase} " and not each.is_denied]
            if thing.is_given and about:
                nearest = min(about, key=lambda each: abs(each.first - thing.first))
                first, last = min(nearest.first, thing.first), max(nearest.last, thing.last)
                larger[larger.index(nearest)] = replace(nearest, first=first, last=last)
            else:
                bare.append(thing)
        return bare + larger

    def _of_noun(self, noun: Token) -> Iterator[Fact]:
        start, plural = name_start(noun), is_plural(noun)
        attributes = [each for each in _attributes(noun, "amod", "nmod") if each[0].i < start]
        if _is_absent(noun):
            # "No other people" and "no red cars" allow some.
            is_partial = any(each.lower_ in ("other", "additional", "more") for each in noun.children)
            if is_thing(noun) and _is_denied(noun) and not is_partial:
                yield Fact(phrase(noun, " ".join(map(words, attributes))), plural, start, noun.i, is_denied=True)
            return
        if is_thing(noun) and not is_viewer(noun) and not is_placeholder(noun):
            is_definite = any(each.lower_ == "the" or each.dep_ == "poss" for each in noun.children)
            yield Fact(
                phrase(noun), plural, start, noun.i, name=words(noun.doc[start : noun.i + 1]), is_given=is_definite
            )
        for attribute in attributes:
            yield Fact(phrase(noun, words(attribute)), plural, attribute[0].i, attribute[-1].i)
        for number in children(noun, "nummod") if plural and is_thing(noun) else ():
            if number.i < noun.i and number.like_num:
                span = noun.doc[max(number.left_edge.i, number.i - 2) : number.i + 1]
                yield Fact(phrase(noun, words(span)), plural, span[0].i, number.i)

    def _of_verb(self, verb: Token) -> Iterator[Fact]:
        lemma = verb.lemma_.lower()
        is_made_of = verb.lower_ == "made" and after_of(verb) is not None
        if (lemma in lexicon.GUESSING_VERBS and not is_made_of) or _is_guess(verb):
            return
        for subject in self._subjects(verb)[:MOST_JOINED]:
            for fact in _predicates(subject, verb):
                yield Fact(fact.phrase, fact.is_plural, fact.first, fact.last, bool(children(verb, "neg")))

    def _subjects(self, verb: Token) -> list[Subject]:
        own = children(verb, "nsubj", "nsubjpass")
        is_relative = not own or own[0].tag_ in ("WDT", "WP")
        if verb.dep_ in ("acl", "relcl") and is_relative:
            return self._meant(_wearer(verb.head), alone=True)
        if own:
            return self._meant(own[0])
        if verb.dep_ in ("conj", "advcl", "xcomp", "pcomp") and verb.head.pos_ in ("VERB", "AUX"):
            there = children(verb.head, "attr") if children(verb.head, "expl") else []
            return self._meant(there[0]) if there else self._subjects(verb.head)
        return self._meant(verb.head, alone=True) if is_noun(verb.head) else []

    def _meant(self, word: Token, alone: bool = False) -> list[Subject]:
        if word.lower_ in ("he", "she", "someone"):
            topic = self._topic.get(False)
            is_named = word.lower_ != "someone" and topic and topic.phrase.split()[-1] in lexicon.PERSONS
            return [topic if topic and is_named else Subject("a person", False)]
        if word.lower_ in ("it", "they"):
            topic = self._topic.get(word.lower_ == "they")
            return [topic] if topic else []
        if word.lemma_.lower() in ("image", "photo", "photograph", "picture") and word.dep_ == "nsubj":
            return [Subject("", False, word)]
        things = things_in(word)[: 1 if alone else None]
        return [_subject(each) for each in things if not _is_absent(each)]


def _wearer(noun: Token) -> Token:
    """In "a man in a suit eating", the parser has the suit eat."""
    link, outer = noun.head.lower_, noun.head.head
    is_worn = noun.lemma_ in lexicon.CLOTHES and link in ("in", "with", "wearing") and is_noun(outer)
    return outer if is_worn or (link == "in" and outer.lemma_ in lexicon.PERSONS) else noun


def _subject(noun: Token) -> Subject:
    return Subject(phrase(noun), is_plural(noun), noun)


def _predicates(subject: Subject, verb: Token) -> Iterator[Fact]:
    lemma, particles = verb.lemma_.lower(), children(verb, "prt")
    particles = particles or [each for each in children(verb, "advmod") if each.lower_ in lexicon.DIRECTIONS][:1]
    colours = [[each] for each in children(verb, "attr") if each.lower_ in lexicon.COLOURS]
    for attribute in _attributes(verb, "acomp", "oprd") + colours if lemma in ("be", "appear", "look", "seem") else ():
        said = words(attribute)
        described = f"{subject.phrase} that {'are' if subject.is_plural else 'is'} {said}"
        text = described if subject.noun is None else phrase(subject.noun, said)
        yield Fact(text, subject.is_plural, attribute[0].i, attribute[-1].i)
    if not subject.phrase:  # the picture itself
        return
    is_empty = lemma in lexicon.EMPTY_VERBS or lemma in lexicon.HAVING_VERBS or (lemma == "look" and _is_copula(verb))
    doing = "" if is_empty else f"{participle(verb)} {words(particles)}".strip()
    direct = children(verb, "dobj")
    objects = [each for word in direct for each in things_in(word) if not _has_no(each)][:MOST_JOINED]
    link = "with" if lemma in lexicon.HAVING_VERBS else doing
    for each in objects if link else ():
        yield Fact(f"{subject.phrase} {link} {phrase(each)}", subject.is_plural, verb.i, verb.i)
    if direct and not objects:  # "taking a break", "catching the eye"
        return
    done = f"{link} {phrase(objects[0])}" if objects and link else doing
    found = list(_relations(subject, done, verb, *children(verb, "acomp")))
    yield from found
    is_unfinished = children(verb, "xcomp", "ccomp") or (verb.tag_ == "VBN" and children(verb, "prep"))  # "filled with"
    if doing and not objects and not found and not is_unfinished:
        yield Fact(f"{subject.phrase} {doing}", subject.is_plural, verb.i, verb.i)


def _is_copula(verb: Token) -> bool:
    return bool(children(verb, "acomp")) or any(each.lower_ == "like" for each in verb.children)


def _relations(subject: Subject, doing: str, *heads: Token) -> Iterator[Fact]:
    """One for each thing or place that a preposition links to the heads."""
    for head in heads:
        adverbs = [each for each in children(head, "advmod", "amod") if each.i > head.i]  # "next" in "next to"
        for owner in (head, *adverbs):
            for word in (each for first in children(owner, "prep", "agent") for each in with_conjuncts(first)):
                first = (
                    word.i - 1 if word.i and word.nbor(-1).lower_ in ("next", "close", "adjacent", "away") else word.i
                )
                is_amount = word.lower_ == "of" and is_noun(head) and not is_thing(head)
                if word.lower_ in lexicon.EMPTY_PREPOSITIONS or word.lower_ == "without" or is_amount:
                    continue
                start = head.i if doing and 0 < first - head.i <= 2 else first
                for last, text in list(_targets(word, first))[:MOST_JOINED]:
                    yield Fact(" ".join(filter(None, (subject.phrase, doing, text))), subject.is_plural, start, last)


def _targets(preposition: Token, first: int) -> Iterator[tuple[int, str]]:
    """The last token of the relation, and the relation with its thing: "on top of a table", "on the left"."""
    doc = preposition.doc
    for inner in children(preposition, "prep"):  # "out of"
        if inner.i == preposition.i + 1:
            yield from _targets(inner, first)
    for target in children(preposition, "pobj"):
        if target.lemma_.lower() in lexicon.PLACES and target.i - first < LONGEST_ATTRIBUTE:
            whole = after_of(target)
            if whole is not None and (things := things_in(whole)):
                yield target.i + 1, f"{words(doc[first : target.i + 1])} of {phrase(things[0])}"
            else:
                yield target.i, words(doc[first : target.i + 1])
        else:
            link = words(doc[first : preposition.i + 1])
            yield from ((preposition.i, f"{link} {phrase(each)}") for each in things_in(target) if not _has_no(each))


def _attributes(head: Token, *roles: str) -> list[list[Token]]:
    """Each adjective that can be seen to be true, with what goes with it: "light blue", "black and white"."""
    found = []
    for word in children(head, *roles):
        last = with_conjuncts(word)[-1]
        kept = [
            each for each in head.doc[word.left_edge.i : last.i + 1] if not each.lower_.endswith("ly") or each == last
        ]
        said = {each.lower_ for each in kept}
        is_vague = not said.isdisjoint(lexicon.OPINIONS) or not said.isdisjoint(lexicon.EMPTY_ADJECTIVES)
        # Unlike "full of" and "ready to".
        is_complete = "amod" in roles or word.lower_ in lexicon.COLOURS or not children(word, "prep", "xcomp")
        if (
            kept
            and len(kept) <= LONGEST_ATTRIBUTE
            and is_complete
            and not is_vague
            and said.isdisjoint(("a", "an", "the", "yes"))
        ):
            found.append(kept)
    return found


def _is_guess(verb: Token) -> bool:
    """A hedged action, a purpose, or what something else suggests."""
    hedges = (each.lower_ in lexicon.HEDGES for each in verb.children)
    conditions = (
        each.lower_ in ("as", "if", "though") and each.nbor().lower_ == "if" for each in children(verb, "mark")
    )
    is_infinitive = any(each.tag_ == "TO" for each in verb.children)
    if any(hedges) or any(conditions) or (is_infinitive and verb.head.lemma_ not in ("appear", "seem")):
        return True
    if verb.dep_ == "conj" and verb.head.pos_ == "VERB" and not children(verb, "nsubj", "nsubjpass"):
        return _is_guess(verb.head)
    return verb.dep_ in ("ccomp", "xcomp") and verb.head.lemma_ in lexicon.GUESSING_VERBS


def _has_no(noun: Token) -> bool:
    return any(each.lower_ in ("no", "neither") for word in _listed_with(noun) for each in word.children)


def _listed_with(noun: Token) -> list[Token]:
    """It, and what comes before it in its list, up to a noun that has its own article: "no cars or people"."""
    found = [noun]
    while found[-1].dep_ == "conj" and not children(found[-1], "det"):
        found.append(found[-1].head)
    return found


def _is_denied(noun: Token) -> bool:
    """Whether the sentence says that the picture has none. "The man has no hat" says less."""
    first = _listed_with(noun)[-1]
    if first.dep_ == "attr" and children(first.head, "expl"):
        return True
    if first.dep_ == "dobj":
        return any(each.lemma_ in lexicon.PICTURE for each in children(first.head, "nsubj"))
    is_seen = first.head.lemma_ in ("be", "see") and first.dep_ in ("nsubj", "nsubjpass")
    return first.dep_ == "ROOT" or is_seen or (first.dep_ == "pobj" and _has_no(noun))


def _is_absent(noun: Token) -> bool:
    first = _listed_with(noun)[-1]
    is_negated = first.dep_ in ("attr", "dobj") and bool(children(first.head, "neg"))
    if first.dep_ in ("nsubj", "nsubjpass") and children(first.head, "neg"):  # "The sky is not visible"
        is_negated = any(
            each.lower_ in ("present", "seen", "shown", "visible") for each in (first.head, *first.head.rights)
        )
    return _has_no(noun) or is_negated or (first.dep_ == "pobj" and first.head.lower_ == "without")
