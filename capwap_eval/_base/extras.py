"""Packages that an installation may lack, checked without the cost of importing them."""

import importlib.util
from pathlib import Path

from capwap_eval._base.errors import SetupError

_EXTRAS = {
    "language_tool_python": "[grammar]",
    "pycocoevalcap": "[java]",
    "ray": "[ray]",
    "torchmetrics": "[torchmetrics]",
    **dict.fromkeys(("nltk", "spacy"), "[nlp]"),
    **dict.fromkeys(("starlette", "uvicorn"), "[serve]"),
    **dict.fromkeys(("datasets", "peft", "trl"), "[vlm]"),
    **dict.fromkeys(("accelerate", "tensorboard", "timm"), "[train]"),
}


def require(package: str, needed_by: str) -> Path:
    """Return the folder of a `package` that comes with an extra of CapWAP, or that capwap-lite leaves out.

    If it is missing, a `SetupError` says that it is `needed_by` that feature, and gives the command that installs it.

    >>> require("numpy", "The metric 'mine'").name
    'numpy'
    """
    spec = importlib.util.find_spec(package)
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    extra = _EXTRAS.get(package, "")
    raise SetupError(
        f"{needed_by} needs the package {package}, which comes with the distribution capwap{extra}. "
        f'Run `pip install ".{extra}"` in a clone of CapWAP.'
    )
