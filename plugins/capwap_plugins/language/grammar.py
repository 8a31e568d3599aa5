"""Grammar errors that LanguageTool finds, in the four classes of the rAIRL paper."""

import os
import re
import weakref
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from more_itertools import constrained_batches

from capwap_eval import Corpus, Example, Metric, shared
from capwap_eval.toolkit import Resource, require, user_path
from capwap_plugins._batches import TextCache, with_progress
from capwap_plugins._programs.java import find_java, java_command
from capwap_plugins._programs.process import Process, Program, ReplyError
from capwap_plugins._programs.sources import dependency, downloaded, first_that_works, take, with_maven
from capwap_plugins._tokens import as_prose

REQUEST_CHARACTERS = 10_000
PARAGRAPH_BREAK = "\n\n"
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

Fault = dict[str, str]


class LanguageTool(Resource):
    """LanguageTool 6.6 (250 MB), for the grammar metrics."""

    name, version = "languagetool", "6.6"
    release = f"LanguageTool-{version}"
    url = f"https://languagetool.org/download/{release}.zip"

    def find(self) -> Path:
        require("language_tool_python", "Checking grammar")
        # Where language-tool-python keeps its own downloads. Another version would give other numbers.
        downloads = os.environ.get("LTP_PATH") or user_path("~/.cache/language_tool_python")
        for folder in (Path(os.environ.get("LTP_JAR_DIR_PATH", "")), Path(downloads) / self.release):
            if folder.name == self.release and (folder / "languagetool-server.jar").is_file():
                return folder
        return super().find() / self.release

    def install(self, draft: Path) -> None:
        require("language_tool_python", "Checking grammar")
        # With every language: the server does not start on English alone.
        server = dependency("org.languagetool", "languagetool-server", self.version)
        ways = [
            lambda: with_maven(server, draft / self.release),
            lambda: take(downloaded(self.url, draft), [self.release], draft),
        ]
        advice = f"Or unpack {self.release}.zip, and set LTP_JAR_DIR_PATH to its folder."
        first_that_works("LanguageTool", draft, ways, advice)


def server_command() -> list[str]:
    require("language_tool_python", "Checking grammar")  # named before Java, which takes longer to install
    java, folder = find_java("LanguageTool", 17, from_source=True), LanguageTool().find()
    class_path = os.pathsep.join(map(str, [folder, folder / "*", folder / "libs" / "*"]))
    source = Path(__file__).with_name("LanguageToolServer.java")
    return java_command(java, ["-Xmx2G", "-cp", class_path, str(source)])


PROGRAM = Program("LanguageTool", server_command)
_clients: weakref.WeakKeyDictionary[Process, Any] = weakref.WeakKeyDictionary()


def check(texts: Sequence[str]) -> list[list[Fault]]:
    """What the rules find in each text. Texts go as the paragraphs of one request, so no rule may span sentences."""
    from language_tool_python.exceptions import LanguageToolError

    faults: dict[str, list[Fault]] = {text: [] for text in texts}
    batches = constrained_batches(faults, REQUEST_CHARACTERS, strict=False)
    with PROGRAM.running() as process:
        try:
            client = _clients.get(process) or _clients.setdefault(process, _connect(process))
            client.enabled_rules, client.enabled_rules_only, client.picky = set(CLASS_OF), True, True
            for batch in with_progress(batches, len(faults), PROGRAM.name):
                joined = PARAGRAPH_BREAK.join(batch)
                starts = [0, *accumulate(len(text) + len(PARAGRAPH_BREAK) for text in batch)]
                for match in client.check(joined):
                    rule, words = match.rule_id, joined[match.offset : match.offset + match.error_length]
                    fault = {"rule": rule, "class": CLASS_OF[rule], "words": words.lower(), "message": match.message}
                    faults[batch[bisect_right(starts, match.offset) - 1]].append(fault)
        except LanguageToolError as error:
            raise ReplyError(f"stopped answering ({str(error)[:200]})") from error
    return [faults[text] for text in texts]


def _connect(process: Process) -> Any:
    import language_tool_python

    while not (port := process.receive()).isdecimal():
        continue
    # Without this, a proxy that is named in the environment would be sent the captions.
    no_proxy = {"no_proxy": "127.0.0.1"}
    return language_tool_python.LanguageTool(
        "en-US", remote_server=f"http://127.0.0.1:{port}", host="127.0.0.1", proxies=no_proxy
    )


@shared
def checker_for(corpus: Corpus) -> TextCache[list[Fault]]:
    """It remembers its latest texts, since a set of ratings has one caption with many images."""
    server_command()  # so that what is not installed is named before any work
    return TextCache(check, KEPT_TEXTS, lambda _: 1)


@shared
def grammar_faults(examples: Sequence[Example], checker: TextCache[list[Fault]]) -> list[list[Fault]]:
    texts = [[] if example.is_empty else _texts_to_check(example.caption) for example in examples]
    faults = checker(text for each in texts for text in each)
    return [_distinct(fault for text in each for fault in faults[text]) if each else [_EMPTY] for each in texts]


def _texts_to_check(caption: str) -> list[str]:
    texts = _PIECE.findall(as_prose(caption))
    # After a capital "A", LanguageTool takes a closing "a" for a letter. But "A dogs" is found only with one.
    return [*texts, texts[-1].lower()] if texts[-1].endswith(" a.") else texts


def _distinct(faults: Iterable[Fault]) -> list[Fault]:
    return list({(each["rule"], each["words"]): each for each in faults}.values())


class GrammarErrors(Metric):
    """The share of captions with a grammar error, by LanguageTool. It needs Java."""

    name = "grammar_errors"
    english_only = True
    direction = "lower"
    bounds = (0, 1)
    kind: str | None = None

    def prepare(self, corpus: Corpus) -> None:
        self.checker = checker_for(corpus)

    def measure(self, examples: Sequence[Example]) -> list[bool]:
        return list(map(bool, self.evidence(examples)))

    def evidence(self, examples: Sequence[Example]) -> list[list[Fault]]:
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
