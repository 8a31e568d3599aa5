"""Grammar errors that LanguageTool finds, in the four classes of the rAIRL paper."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from capwap_eval import Corpus, Example, Metric, shared
from capwap_plugins._batches import TextCache
from capwap_plugins._tokens import as_prose
from capwap_plugins.language.languagetool import LanguageTool, RuleMatch, check, server_command

# Rules are named one by one: LanguageTool's own category "grammar" also covers capitals, hyphens and brand names.
RULES = {
    "redundancy": """ADVERB_VERB_ADVERB_REPETITION ENGLISH_WORD_REPEAT_RULE HAVE_HAVE HAVE_RB_HAVE PHRASE_REPETITION
        PRP_REPITION""",
    "agreement": """AGREEMENT_SENT_START AGREEMENT_SENT_START_2 DT_NNS_AGREEMENT HE_VERB_AGR IT_VBZ MASS_AGREEMENT
        NNS_IN_NNP_VBZ NNS_THAT_AGREEMENT NON3PRS_VERB PCT_PLURAL_NOUN_SINGULAR_VERB_AGREEMENT
        PCT_SINGULAR_NOUN_PLURAL_VERB_AGREEMENT PEOPLE_VBZ PERS_PRONOUN_AGREEMENT PLURAL_THAT_AGREEMENT
        PLURAL_VERB_AFTER_THIS RELATIVE_CLAUSE_AGREEMENT SINGULAR_AGREEMENT_SENT_START SINGULAR_NOUN_ADV_AGREEMENT
        SINGULAR_NOUN_THAT_AGREEMENT SINGULAR_VERB_AFTER_THESE_OR_THOSE SUBJECT_VERB_AGREEMENT
        SUBJECT_VERB_AGREEMENT_PLURAL THERE_RE_MANY THERE_S_MANY THERE_VBP_NN THERE_WAS_MANY THE_NN_AND_THE_NN""",
    "article": "A_CD_NNS A_INFINITIVE A_MY A_NNS A_RB_A_JJ_NN A_SCISSOR A_TO A_UNCOUNTABLE DT_DT EN_A_VS_AN",
    "incomplete": """ARTICLE_ADJECTIVE_OF DT_JJ_NO_NOUN MISSING_NOUN PRP_THE SENTENCE_FRAGMENT THERE_MISSING_VERB
        THE_SENT_END THIS_MISSING_VERB""",
    "other": """ABOUT_ITS_NN A_COLLECTIVE_OF_NN A_LOT_OF_NN BEEN_PART_AGREEMENT CD_NN EACH_EVERY_NNS
        HAVE_PART_AGREEMENT IS_VBZ LOTS_OF_NN MANY_NN MD_BASEFORM ONE_PLURAL THEIR_IS THIS_NNS WOMAN_WOMEN""",
}
CLASS_OF = {rule: kind for kind, rules in RULES.items() for rule in rules.split()}
KEPT_TEXTS = 20_000

# LanguageTool's time grows with the square of a sentence, so a long text is cut: after a sentence, or else a word.
_PIECE = re.compile(r".{1,2000}\Z|.{1,2000}[.!?] |.{1,2000} |.{2000}")
_EMPTY = {"rule": "EMPTY", "class": "incomplete", "words": "", "message": "The caption has no words."}


@shared
def checker_for(corpus: Corpus) -> TextCache[list[RuleMatch]]:
    """It remembers its latest texts, since a set of ratings has one caption with many images."""
    server_command()  # so that what is not installed is named before any work
    return TextCache(functools.partial(check, rules=CLASS_OF), KEPT_TEXTS, lambda _: 1)


@shared
def grammar_faults(examples: Sequence[Example], checker: TextCache[list[RuleMatch]]) -> list[list[dict[str, str]]]:
    texts = [[] if example.is_empty else _texts_to_check(example.caption) for example in examples]
    faults = checker(text for each in texts for text in each)
    return [_findings(fault for text in each for fault in faults[text]) if each else [_EMPTY] for each in texts]


def _texts_to_check(caption: str) -> list[str]:
    texts = _PIECE.findall(as_prose(caption))
    # After a capital "A", LanguageTool takes a closing "a" for a letter. But "A dogs" is found only with one.
    return [*texts, texts[-1].lower()] if texts[-1].endswith(" a.") else texts


def _findings(faults: Iterable[RuleMatch]) -> list[dict[str, str]]:
    distinct = {(fault.rule, fault.words.lower()): fault.message for fault in faults}
    return [
        {"rule": rule, "class": CLASS_OF[rule], "words": words, "message": message}
        for (rule, words), message in distinct.items()
    ]


class GrammarErrors(Metric):
    """The share of captions with a grammar error, by LanguageTool. It needs Java."""

    name = "grammar_errors"
    direction = "lower"
    bounds = (0, 1)
    kind: str | None = None

    def prepare(self, corpus: Corpus) -> None:
        self.checker = checker_for(corpus)

    def measure(self, examples: Sequence[Example]) -> list[bool]:
        return list(map(bool, self.evidence(examples)))

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, str]]]:
        found = grammar_faults(examples, self.checker)
        return [[each for each in faults if self.kind in (None, each["class"])] for faults in found]

    def provenance(self) -> dict[str, Any]:
        return {"languagetool": LanguageTool.version}


class Redundancy(GrammarErrors):
    """The share of captions that repeat a word or a phrase: "on a on a table"."""

    name, kind = "grammar_redundancy", "redundancy"


class Agreement(GrammarErrors):
    """The share of captions whose subject and verb disagree: "people is"."""

    name, kind = "grammar_agreement", "agreement"


class Article(GrammarErrors):
    """The share of captions that misuse an article: "a dogs", "a elephant"."""

    name, kind = "grammar_article", "article"


class Incomplete(GrammarErrors):
    """The share of captions that lack a part of their sentence: "a man with a"."""

    name, kind = "grammar_incomplete", "incomplete"
