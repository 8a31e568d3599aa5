"""Language metrics: is a caption well-formed English, whatever it says?"""

from capwap_eval import Metric, hookimpl
from capwap_eval.toolkit import Resource
from capwap_plugins._programs.java import Java
from capwap_plugins.language.articles import WrongArticles
from capwap_plugins.language.endings import DanglingEndings
from capwap_plugins.language.fluency import Disfluency, Fluency
from capwap_plugins.language.grammar import Agreement, Article, GrammarErrors, Incomplete, LanguageTool, Redundancy
from capwap_plugins.language.wordiness import Brevity, RepeatedWords, Wordiness


@hookimpl
def capwap_metrics() -> list[type[Metric]]:
    grammar = [GrammarErrors, Redundancy, Agreement, Article, Incomplete]
    return [*grammar, DanglingEndings, WrongArticles, Fluency, Disfluency, Wordiness, RepeatedWords, Brevity]


@hookimpl
def capwap_resources() -> list[Resource]:
    return [Java(), LanguageTool()]
