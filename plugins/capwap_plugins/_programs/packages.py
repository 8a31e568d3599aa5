"""The Python packages of the extras, checked without the cost of importing them."""

import importlib.util
from pathlib import Path

from capwap_eval import SetupError


def require(module: str, extra: str, user: str) -> Path:
    """The folder of a package, or an error that names the extra that has it."""
    spec = importlib.util.find_spec(module)
    if spec is None or not spec.submodule_search_locations:
        raise SetupError(f'{user} needs the package {module}. Run `pip install "capwap[{extra}]"`.')
    return Path(next(iter(spec.submodule_search_locations)))


def pycocoevalcap_folder(user: str) -> Path:
    """Only its jars are used."""
    folder = require("pycocoevalcap", "java", user)
    if not all((folder / jar).is_file() for jar in ("meteor/meteor-1.5.jar", "spice/spice-1.0.jar")):
        raise SetupError(f"{user} needs the jars that {folder} lacks. Run `pip install pycocoevalcap==1.2`.")
    return folder
