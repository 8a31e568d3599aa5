"""Settings that people write by hand."""

import tomllib
from pathlib import Path
from typing import Any

from capwap_eval._base.decoding import read_text
from capwap_eval._base.errors import InputError

MAX_TOML_BYTES = 2**20


def read_toml(path: Path, what: str) -> dict[str, Any]:
    text = read_text(path, MAX_TOML_BYTES)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Mend that line; a path with backslashes goes in single quotes."
        ) from None
    except ValueError:  # Python's limit on an integer's digits, which tomllib passes on as it is
        raise InputError(f"{path} has a number with thousands of digits. Shorten it, or put it in quotes.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be {what}. Flatten it.") from None
