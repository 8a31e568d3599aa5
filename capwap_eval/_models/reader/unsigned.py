"""A signature for a reader that has none: its class, and a hash of what the object holds."""

import hashlib
import pickle
import secrets
import weakref
from typing import Any

MOST_STATE_BYTES = 2**20

_tokens: dict[int, str] = {}  # by id
_kept_alive: list[object] = []
_first_states: dict[str, str] = {}  # the state that a reader had before reading changed it, as a log or a cache does


class UnsignedReader:
    """Made before the reader reads. A reader that is too large to hash, or will not pickle, equals only itself."""

    def __init__(self, reader: object) -> None:
        self._reader, self._is_in_a_report = reader, False
        state = _state_of(reader)
        self._state = _first_states.get(state, state)

    def signature(self) -> dict[str, str]:
        self._is_in_a_report = True
        self.has_read()
        kind = type(self._reader)
        return {"model": f"{kind.__module__}.{kind.__qualname__}"} | ({"state": self._state} if self._state else {})

    def has_read(self) -> None:
        if self._is_in_a_report and (state := _state_of(self._reader)):
            _first_states[state] = self._state


def _state_of(reader: object) -> str:
    """Empty for an object that holds nothing, of a class that its name identifies."""
    try:
        hasher = _Hasher(type(reader))
        hasher.dump(reader)
        is_bare = type(reader).__new__ is object.__new__ and reader.__getstate__() is None
        return "" if is_bare and _is_named(type(reader)) else hasher.digest.hexdigest()[:16]
    except Exception:  # pickling runs the object's own code
        return _token_of(reader)


def _is_named(kind: type) -> bool:
    """A class that a function makes may differ on each call."""
    try:
        return bool(pickle.dumps(kind))
    except (pickle.PicklingError, AttributeError):
        return False


class _Hasher(pickle.Pickler):
    def __init__(self, kind: type) -> None:
        self.digest, self._room = hashlib.sha256(), MOST_STATE_BYTES
        self._unnamed = None if _is_named(kind) else kind
        super().__init__(self, protocol=4)

    def persistent_id(self, value: Any) -> str | None:
        return _token_of(value) if self._unnamed and value is self._unnamed else None

    def write(self, data: Any) -> None:
        self._room -= len(data)
        if self._room < 0:
            raise OverflowError
        self.digest.update(data)


def _token_of(value: object) -> str:
    if id(value) not in _tokens:
        _tokens[id(value)] = secrets.token_hex(8)
        try:
            weakref.finalize(value, _tokens.pop, id(value), None)
        except TypeError:  # its id must not pass to another object
            _kept_alive.append(value)
    return _tokens[id(value)]
