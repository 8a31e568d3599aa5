"""Options such as an API key, which reach a metric's code and nothing else."""

import copy
import functools
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from capwap_eval._base.errors import CLEAR_ERRORS
from capwap_eval._base.specs import HIDDEN
from capwap_eval._core.contract import Metric
from capwap_eval._core.function_metric import FunctionMetric
from capwap_eval._core.options import secret_options

_STEPS = ("prepare", "measure", "evidence", "provenance")
_KEPT_KINDS = (*CLEAR_ERRORS, ConnectionError, TimeoutError, ValueError)  # callers tell these apart


def without_secrets(metric: Metric) -> Metric:
    """The same metric, with no secret among the options that make its key and signature, or in its errors."""
    kind: Any = type(metric)
    secrets = secret_options(kind, metric._options)
    if not secrets:
        return metric
    hidden = copy.copy(metric)
    hidden._options = {name: value for name, value in metric._options.items() if name not in secrets}
    namespace: dict[str, Any] = {step: _scrubbing(getattr(kind, step), [*secrets.values()]) for step in _STEPS}
    if isinstance(metric, FunctionMetric):  # a class has kept them already, in its __init__
        namespace["function"] = staticmethod(functools.partial(kind.function, **secrets))
    hidden.__class__ = type(kind.__name__, (kind,), namespace | {"_declared_as": kind})
    return hidden


def declared_class(metric: Metric) -> type[Metric]:
    return getattr(metric, "_declared_as", type(metric))


@contextmanager
def scrubbed(secrets: Collection[object]) -> Iterator[None]:
    """A server's refusal often quotes the key, and so does an HTTP client's error, in the address."""
    try:
        yield
    except Exception as error:
        message, with_causes = str(error), "".join(traceback.format_exception(error))
        quoted = [str(secret) for secret in secrets if secret and str(secret) in with_causes]
        if not quoted:
            raise
        for secret in quoted:
            message = message.replace(secret, HIDDEN)
        kind = next((each for each in _KEPT_KINDS if isinstance(error, each)), RuntimeError)
        raise kind(message if isinstance(error, CLEAR_ERRORS) else f"{type(error).__name__}: {message}") from None


def _scrubbing(step: Callable[..., Any], secrets: Collection[object]) -> Callable[..., Any]:
    def run(*args: Any) -> Any:
        with scrubbed(secrets):
            return step(*args)

    return run
