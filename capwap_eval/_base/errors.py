"""The errors and the warning that users see, and helpers that word them."""

import difflib
import reprlib
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from types import FrameType

from capwap_eval._base.causes import outside_cause


class InputError(ValueError):
    """The caller's data or arguments are wrong. The message names the item and the fix."""


class SetupError(RuntimeError):
    """Something must be installed or downloaded first. The message says how."""


class PluginError(RuntimeError):
    """A metric, a reader or the plugin that ships one broke its contract. The message names it."""


CLEAR_ERRORS = (InputError, SetupError, PluginError)  # the errors whose message can be shown to the user as it is


class CapwapWarning(UserWarning):
    """The run goes on, but the caller should know something about it."""


_OWN_MODULES = ("capwap_eval.", "capwap_plugins.", "capwap_train.")


def warn(message: str) -> None:
    """Give the `message` as a `CapwapWarning` that points at the user's own line, not at the library's.

    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     warn("3 captions are empty.")
    >>> caught[0].message
    CapwapWarning('3 captions are empty.')
    """
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_OWN_MODULES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CapwapWarning, stacklevel=level)


_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_short.maxlevel = 2


def show(value: object) -> str:
    """A user's value, quoted and short enough for a message."""
    try:
        return _short.repr(value)
    except ValueError:  # Python refuses to write out an integer of thousands of digits
        return "a value too long to show"


def some_of(items: Sequence[str], limit: int = 3) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return "; ".join(items[:limit]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), list(choices), n=3)
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""


def chosen_from(choices: Collection[str], choice: object, what: str) -> str:
    """The choice, if it is one of them."""
    if not isinstance(choice, str) or choice not in choices:
        raise InputError(
            f"There is no {what} called {show(choice)}.{did_you_mean(str(choice), choices)} "
            f"Choose from: {', '.join(islice(choices, 50)) or 'nothing'}."
        )
    return choice


@contextmanager
def errors_about(place: object) -> Iterator[None]:
    """Put the file or the item before the message of an InputError. It is too slow to enter for every record."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@contextmanager
def plugin_errors(failure: str) -> Iterator[None]:
    """Turn a plugin's own exception into a PluginError that says who failed."""
    try:
        yield
    except CLEAR_ERRORS:
        raise
    except Exception as error:
        raise_outside_cause(f"{failure}: it", error)
        raise PluginError(f"{failure}: {describe(error)}") from error


def raise_outside_cause(subject: str, error: BaseException) -> None:
    """Raise a SetupError if memory, a package or a server failed the `subject`, so that nothing else is blamed."""
    if found := outside_cause(error):
        cause, what, fix = found
        raise SetupError(f"{subject} {what} ({describe(cause)}). {fix}") from error


def describe(error: BaseException) -> str:
    """Another library's exception, on one line."""
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")
