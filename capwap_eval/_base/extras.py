"""Packages that an installation may lack, checked without the cost of importing them."""

import importlib.util
from pathlib import Path

from capwap_eval._base.errors import SetupError

_EXTRAS = {
    "language_tool_python": "[grammar]",
    "pycocoevalcap": "[java]",
    "torchmetrics": "[torchmetrics]",
    **dict.fromkeys(("nltk", "spacy"), "[nlp]"),
    **dict.fromkeys(("accelerate", "tensorboard", "timm"), "[train]"),
}


def require(package: str, needed_by: str) -> Path:
    """Find a package that comes with one of CapWAP's extras, or that capwap-lite leaves out.

    Args:
        package: The name by which it is imported, such as "torch" or "spacy".
        needed_by: What needs it, to start the error's sentence.

    Returns:
        The package's folder.

    Raises:
        SetupError: It is not installed. The message has the command that installs it.

    Example:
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
