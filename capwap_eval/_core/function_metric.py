"""Turn a plain function into a metric class."""

import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import CodeType
from typing import Any, ClassVar

from capwap_eval._base.errors import PluginError, did_you_mean
from capwap_eval._base.progress import progress
from capwap_eval._core.contract import Corpus, Metric
from capwap_eval._core.options import signature_of
from capwap_eval._inputs.examples import ANNOTATIONS, CORPUS_INPUTS, STANDARD_INPUTS, Example, has_input


class FunctionMetric(Metric):
    """Calls a function once a caption, with the inputs that it names. The score is the mean."""

    function: ClassVar[Callable[..., Any]]

    def prepare(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def measure(self, examples: Sequence[Example]) -> list[Any]:
        names = self.needs + self.optional
        values = []
        with progress(len(examples), self.name, "caption") as bar:
            for example in examples:
                inputs = {name: self._input(example, name) for name in names if has_input(example, name)}
                values.append(type(self).function(**inputs, **self._options))
                bar.update()
        return values

    def _input(self, example: Example, name: str) -> Any:
        if name in CORPUS_INPUTS:
            return getattr(self._corpus, name)
        if name in ANNOTATIONS:
            return list(getattr(example, name))
        return getattr(example, name) if name in STANDARD_INPUTS else example.fields[name]


def class_for(function: Callable[..., Any], declared: Mapping[str, Any]) -> type[Metric]:
    """A parameter without a default is an input. One with a default is an option, unless it names a standard input."""
    owner = getattr(function, "__qualname__", repr(function))
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise PluginError(f"The metric function {owner} must return a number. Make it a plain function.")
    needs, optional, options = [], [], []
    for parameter in signature_of(function).parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise PluginError(f"The metric function {owner} must name each input, and {parameter} does not. Remove it.")
        if parameter.default is parameter.empty:
            needs.append(parameter.name)
        elif parameter.name in STANDARD_INPUTS:
            optional.append(parameter.name)
        else:
            options.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
    if "caption" not in needs + optional:
        close = next((name for name in needs if did_you_mean(name, ["caption"])), None)
        fix = f"Rename {close!r}." if close else "Add it."
        raise PluginError(f"The metric function {owner} has no parameter called 'caption'. {fix}")

    def take_options(self: Metric, **_: Any) -> None:
        """`Metric.__new__` has already kept them."""

    self_parameter = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    take_options.__signature__ = inspect.Signature([self_parameter, *options])  # type: ignore[attr-defined]
    namespace = {
        "__init__": take_options,
        "__doc__": function.__doc__,
        "__module__": getattr(function, "__module__", __name__),
        "__qualname__": owner,
        "function": staticmethod(function),
        "name": getattr(function, "__name__", "").strip("<>") or "function",
        "version": _code_version(function),
        "needs": tuple(needs),
        "optional": tuple(optional),
        **declared,
    }
    return type("FunctionMetric", (FunctionMetric,), namespace)


def _code_version(function: Callable[..., Any]) -> str:
    """A version that changes when the function is edited, so that its old and new numbers are not compared."""
    try:
        text = inspect.getsource(function)
    except (OSError, TypeError):
        text = _code_text(getattr(function, "__code__", None))
    return "code-" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _code_text(constant: object) -> str:
    if isinstance(constant, CodeType):
        return repr((constant.co_code, constant.co_names, [_code_text(each) for each in constant.co_consts]))
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
