"""Caption metrics that are both evaluators and rewards. docs/reference/api.md lists the whole public surface."""

from capwap_eval._agreement.correlate import correlate
from capwap_eval._agreement.result import Agreement
from capwap_eval._audit.audit import audit
from capwap_eval._audit.result import Audit
from capwap_eval._base.errors import CapwapWarning, InputError, PluginError, SetupError
from capwap_eval._base.version import __version__
from capwap_eval._compat import alias_released_modules
from capwap_eval._core.comparison import Comparison, Difference, compare
from capwap_eval._core.contract import Corpus, Metric, Rows, shared
from capwap_eval._core.registry import hookimpl, metric
from capwap_eval._core.reward import Reward, reward
from capwap_eval._core.score import score
from capwap_eval._inputs.examples import Example, QAPair
from capwap_eval._models.reader.loading import load_reader
from capwap_eval._models.reader.protocol import Answer, Reader
from capwap_eval._report.report import Report

__all__ = [
    "Agreement",
    "Answer",
    "Audit",
    "CapwapWarning",
    "Comparison",
    "Corpus",
    "Difference",
    "Example",
    "InputError",
    "Metric",
    "PluginError",
    "QAPair",
    "Reader",
    "Report",
    "Reward",
    "Rows",
    "SetupError",
    "__version__",
    "audit",
    "compare",
    "correlate",
    "hookimpl",
    "load_reader",
    "metric",
    "reward",
    "score",
    "shared",
]

alias_released_modules({name: globals()[name] for name in __all__})
