"""From a dependency tree to the objects, attributes and relations that it states."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from capwap_plugins._tokens import word_set
from capwap_plugins.scene_graphs.parser import Word

Statement: TypeAlias = tuple[str, ...]  # (object,), (object, attribute) or (subject, relation, object)

ANYTHING = "*"  # the subject of an action as such: a dog that runs and a man who runs have something in common


# "A herd of sheep" and "a photo of a cat" are about what follows "of".
_AMOUNTS = word_set(
    """array assortment bit bunch cluster collection couple crowd flock group handful herd line lot number pack pair
    piece pile row series set slice stack variety"""
)
_FRAMES = word_set("closeup close-up image kind photo photograph picture shot sort type up view")
# "On top of" is one preposition.
_PLACES = word_set("back bottom center centre corner edge end front inside left middle rear right side top")
COLOURS = word_set(
    """beige black blue brown cream dark gold golden gray green grey light maroon orange pink purple red silver tan
    violet white yellow"""
)
SIZES = word_set(
    """baby big broad enormous fat giant gigantic huge large little long massive mini miniature narrow oversized short
    skinny slim small tall thick thin tiny vast wide"""
)
_SETTINGS = word_set("at in on")
NUMBERS = dict(zip(map(str, range(1, 11)), "one two three four five six seven eight nine ten".split(), strict=True))


def statements_of(words: Sequence[Word]) -> list[Statement]:
    found: list[Statement] = []
    for word in words:
        if _is_object(word):
            found += _about_noun(word)
        elif _is_noun(word) and word.role in ("compound", "nmod") and word.lemma not in COLOURS:
            found.append((word.lemma,))  # "a tennis player" speaks of tennis
        elif word.tag.startswith("VB") and word.role not in ("aux", "auxpass", "amod", "compound"):
            found += _about_verb(word)
    return list(dict.fromkeys(found))


def _is_noun(word: Word) -> bool:
    return word.tag.startswith("NN") and any(map(str.isalpha, word.text)) and not word.text.startswith("-")


def _is_object(word: Word) -> bool:
    modifies = word.role in ("compound", "nmod", "amod") and word.head is not None and _is_noun(word.head)
    return _is_noun(word) and not modifies and not _contents(word) and not _is_place(word)


def _after_of(word: Word) -> list[Word]:
    return [noun for each in word.with_role("prep") if each.text == "of" for noun in each.with_role("pobj")]


def _contents(word: Word) -> list[Word]:
    return _after_of(word) if word.lemma in _AMOUNTS or word.lemma in _FRAMES else []


def _is_place(word: Word) -> bool:
    return word.lemma in _PLACES and word.role == "pobj" and bool(_after_of(word))


def _with_conjuncts(words: Sequence[Word]) -> Iterator[Word]:
    for word in words:
        yield word
        yield from _with_conjuncts(word.with_role("conj"))


def _objects(words: Sequence[Word]) -> list[str]:
    """The objects that some noun phrases stand for."""
    names = []
    for word in _with_conjuncts(words):
        names += [word.lemma] if _is_object(word) else _objects(_contents(word))
    return names


def _places(word: Word) -> Iterator[tuple[str, str]]:
    """Each preposition that hangs on a word, with its object."""
    for link in _with_conjuncts(word.with_role("prep", "advmod", "dative", "acomp")):
        if link.role in ("advmod", "acomp") and link.text not in ("next", "close", "out"):
            continue
        for noun in link.with_role("pobj"):
            if _is_place(noun):
                yield from ((f"{link.text} {noun.lemma} of", name) for name in _objects(_after_of(noun)))
            yield from ((link.text, name) for name in _objects([noun]))
        yield from ((f"{link.text} {inner}", name) for inner, name in _places(link))


def _about_noun(noun: Word) -> Iterator[Statement]:
    name = noun.lemma
    yield (name,)
    yield from ((name, quality) for quality in _qualities(noun))
    yield from ((owner, "have", name) for owner in _objects(noun.with_role("poss")))
    yield from ((name, preposition, place) for preposition, place in _places(noun))
    holder = noun.head.head if noun.head and noun.head.text == "of" else None
    if holder and _contents(holder):
        if holder.lemma in _AMOUNTS:
            yield name, holder.lemma
        yield from ((name, preposition, place) for preposition, place in _places(holder) if preposition != "of")


def _qualities(word: Word) -> Iterator[str]:
    for modifier in _with_conjuncts(word.with_role("amod", "compound", "nmod", "nummod")):
        if not _is_object(modifier) and modifier.text[-1].isalnum():
            yield NUMBERS.get(modifier.text, modifier.lemma)
            yield from _qualities(modifier)


def _subjects(verb: Word) -> list[str]:
    """Its own, or those that it shares with the noun or the verb that it hangs on."""
    named = verb.with_role("nsubj", "nsubjpass") or (verb.with_role("attr") if verb.with_role("expl") else [])
    if (own := _objects(named)) or verb.head is None:
        return own
    head = verb.head.head if verb.role == "pcomp" and verb.head.head else verb.head
    # In "a man in a hat holding a bat", the parser often lets the hat do the holding.
    while verb.tag == "VBG" and head.role == "pobj" and head.head and head.head.text in _SETTINGS and head.head.head:
        head = head.head.head
    return _objects([head]) if _is_noun(head) else _subjects(head)


def _about_verb(verb: Word) -> Iterator[Statement]:
    action = " ".join([verb.lemma, *(particle.text for particle in verb.with_role("prt"))])
    objects = _objects(verb.with_role("dobj"))
    agents = _objects([noun for by in verb.with_role("agent") for noun in by.with_role("pobj")])
    places = list(_places(verb))
    is_action = verb.lemma not in ("be", "have")
    if is_action:
        yield ANYTHING, verb.lemma
    for subject in _subjects(verb):
        yield from ((subject, action, each) for each in objects)
        yield from ((agent, action, subject) for agent in agents)
        yield from ((subject, f"{action} {link}".removeprefix("be "), place) for link, place in places)
        for quality in _with_conjuncts(verb.with_role("acomp", "attr")):
            if quality.tag.startswith(("JJ", "NN")) and not verb.with_role("expl") and not quality.with_role("prep"):
                yield subject, quality.lemma
        if is_action and not objects and not agents:
            yield subject, verb.lemma
