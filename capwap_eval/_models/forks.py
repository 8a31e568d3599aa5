"""Let a process fork while its other threads use models. The child has none of those threads, but all their locks.

A fork waits for a model that is loading and for a batch that is running, since the locks inside imports and native
libraries cannot be mended afterwards. It never waits for a user's code: the locks around that are renewed in the child.
"""

import concurrent.futures.thread  # noqa: F401 (it locks before a fork, and must do so after our wait)
import functools
import logging  # noqa: F401 (the same)
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

LONGEST_WAIT_SECONDS = 120

_locks: weakref.WeakSet[Any] = weakref.WeakSet()


def fork_safe_lock() -> threading.RLock:
    """A lock that is free in a forked child, if another thread held it."""
    lock = threading.RLock()
    _locks.add(lock)
    return lock


loading = fork_safe_lock()
"""Held while a model loads. transformers changes global state meanwhile, so models load one at a time."""

_gate = fork_safe_lock()  # a fork holds it, so that no further batch starts
_batches: dict[object, tuple[int, threading.Lock]] = {}  # each running batch's thread, and a lock that it holds
_held = threading.local()


@contextmanager
def running_batch() -> Iterator[None]:
    """Any number of threads may be inside, each once."""
    key, running = object(), threading.Lock()
    with running:
        with _gate:
            _batches[key] = threading.get_ident(), running
        try:
            yield
        finally:
            _batches.pop(key, None)


def _before_fork() -> None:
    held = _held.locks = ExitStack()
    for lock in (loading, _gate):
        if lock.acquire(timeout=LONGEST_WAIT_SECONDS):
            held.callback(lock.release)
    for thread, running in _batches.copy().values():
        if thread != threading.get_ident() and running.acquire(timeout=LONGEST_WAIT_SECONDS):
            running.release()


def _after_fork() -> None:
    _held.locks.close()


def _in_child() -> None:
    _after_fork()
    _batches.clear()
    for lock in (*_locks, *_others_locks()):
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # as the standard library does for its own


def _others_locks() -> Iterator[Any]:
    if tqdm := sys.modules.get("tqdm.std"):
        yield tqdm.TqdmDefaultWriteLock.th_lock
    if sys.version_info < (3, 12):  # where a cached property has one lock for all instances
        modules = [module for name, module in sys.modules.items() if name.startswith("capwap_") and module]
        classes = [each for module in modules for each in vars(module).values() if isinstance(each, type)]
        members = [each for kind in classes for each in vars(kind).values()]
        yield from (vars(each)["lock"] for each in members if isinstance(each, functools.cached_property))


@functools.cache
def keep_torch_usable() -> None:
    """OpenMP's threads are gone in a forked child, where torch would wait for them for ever. So it gets one."""
    import torch

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
