"""What a noun of a parsed sentence names: something that can be seen, under a name that stands alone, or nothing."""

from typing import Any, TypeAlias

from capwap_plugins.pictures import lexicon

Token: TypeAlias = Any  # spaCy's
LONGEST_NAME = 4


def children(word: Token, *roles: str) -> list[Token]:
    return [child for child in word.children if child.dep_ in roles]


def with_conjuncts(word: Token) -> list[Token]:
    found = [word]
    for each in found:
        found += children(each, "conj")
    return found


def after_of(noun: Token) -> Token | None:
    return next((each for of in children(noun, "prep") if of.lower_ == "of" for each in children(of, "pobj")), None)


def is_noun(word: Token) -> bool:
    return word.pos_ in ("NOUN", "PROPN") and word.text[:1].isalpha()


def is_thing(word: Token) -> bool:
    if not is_noun(word) or word.lower_ == "yes":
        return False
    if _is_modifier(word) and word.head.lemma_.lower() not in lexicon.NAMED_BY_MODIFIER:
        return False
    lemma = word.lemma_.lower()
    if lemma in lexicon.CONCRETE_IN_NAMES and children(word, "compound"):
        return True
    if lemma in lexicon.PLACEHOLDERS:
        return word.dep_ in ("attr", "nsubj", "nsubjpass") and after_of(word) is None
    if lemma == "couple":
        return after_of(word) is None
    if any(
        lemma in each for each in (lexicon.PICTURE, lexicon.PLACES, lexicon.AMOUNTS, lexicon.ABSTRACT, lexicon.COLOURS)
    ):
        return False
    return lemma in lexicon.CONCRETE or not lemma.endswith(lexicon.ABSTRACT_ENDINGS)


def _is_modifier(noun: Token) -> bool:
    """Part of another noun's name, or an attribute of it."""
    if noun.dep_ == "compound":
        return is_noun(noun.head) and name_start(noun.head) <= noun.i
    return noun.dep_ in ("amod", "nmod") and is_noun(noun.head) and not children(noun, "det")


def is_placeholder(noun: Token) -> bool:
    return noun.lemma_.lower() in lexicon.PLACEHOLDERS and name_start(noun) == noun.i


def is_viewer(noun: Token) -> bool:
    """What "looking at the camera" names is not in the picture."""
    return bool(noun.lower_ == "camera" and noun.i and noun.nbor(-1).lower_ == "the" and noun.dep_ in ("dobj", "pobj"))


def things_in(word: Token) -> list[Token]:
    """The things that a phrase with this head stands for: both of "a cup and a fork", the dogs of "a group of dogs"."""
    found = []
    for each in with_conjuncts(word):
        if is_thing(each):
            found.append(each)
        elif (each.lemma_.lower() in lexicon.AMOUNTS or not is_noun(each)) and (inner := after_of(each)) is not None:
            found += things_in(inner)
        elif each.lemma_.lower() in ("color", "colour", *lexicon.NAMED_BY_MODIFIER):
            found += filter(is_thing, children(each, "poss", "compound"))
    return found


def is_plural(noun: Token) -> bool:
    return bool(noun.tag_ in ("NNS", "NNPS"))


def name_start(noun: Token) -> int:
    """Where its name starts, as "tennis" does in "a red tennis racket"."""
    doc, start = noun.doc, noun.i
    while start and noun.i - start < LONGEST_NAME - 1:
        before = doc[start - 1]
        is_part = before.dep_ == "compound" and start <= before.head.i <= noun.i and before.lower_ != "yes"
        if not is_part and f"{before.lower_}_{doc[start].lower_}" not in lexicon.NAMES:
            break
        start -= 1
    return int(start)


def phrase(noun: Token, attribute: str = "") -> str:
    """With the article that it needs when it is first mentioned."""
    if is_viewer(noun):
        return "the camera"
    name = f"{attribute} {words(noun.doc[name_start(noun) : noun.i + 1])}".strip()
    has_article = any(each.lower_ in ("a", "an") for each in children(noun, "det"))
    is_mass = noun.lower_ in lexicon.MASS or (noun.head.lower_ == "of" and not children(noun, "det", "poss"))
    if is_plural(noun) or (is_mass and not has_article):
        return name
    is_vowel = name[0] in "aeiou" and not name.startswith(("uni", "ur", "ut", "us", "one", "eu"))
    return f"{'an' if is_vowel else 'a'} {name}"


def words(tokens: Any) -> str:
    return " ".join(each.lower_ for each in tokens).replace(" ,", ",")


def participle(verb: Token) -> str:
    """ "riding" for "rides", and "parked" for "is parked"."""
    is_passive = verb.tag_ == "VBN" and not any(each.lemma_ == "have" for each in children(verb, "aux"))
    if verb.tag_ == "VBG" or is_passive or children(verb, "auxpass") or (verb.tag_ == "VBD" and _has_no_object(verb)):
        return str(verb.lower_)
    base: str = verb.lemma_.lower()
    if base.endswith("ie"):
        return f"{base[:-2]}ying"
    if base.endswith("e") and not base.endswith("ee"):
        return f"{base[:-1]}ing"
    vowels = [letter in "aeiou" for letter in base]
    doubles = sum(vowels) == 1 and vowels[-2:] == [True, False] and base[-1] not in "wxy"
    return f"{base}{base[-1] * doubles}ing"


def _has_no_object(verb: Token) -> bool:
    """In "a bus parked outside", the parser takes the participle for a past tense."""
    return verb.lower_.endswith("ed") and not children(verb, "dobj")
