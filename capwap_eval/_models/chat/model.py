"""The one interface to chat models. It asks its back end only what has not been asked before."""

import dataclasses
import functools
import os
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from capwap_eval._base.errors import InputError, counted, show, warn
from capwap_eval._base.images import ImageSource
from capwap_eval._base.progress import progress
from capwap_eval._models.chat.answers import is_choice, is_reply, stored_choice
from capwap_eval._models.chat.local import LocalModel
from capwap_eval._models.chat.protocol import Backend, Prompt, Reply
from capwap_eval._models.chat.served_client import is_address, split_address
from capwap_eval._models.forks import fork_safe_lock
from capwap_eval._models.store import Store, key_of

REMEMBERED_ANSWERS = 200_000
PATIENCE = 16  # a model that starts with this many replies that are none of the named ones is not asked further
_VERSION = 1  # of how prompts are put to a model and answers read. Raising it leaves old answers unused

Answers = Iterator[tuple[int, Any]]


class ChatModel:
    """A chat model from `load_chat_model`. Its answers are cached on disk, and it pickles as its name and settings.

    `signature` holds what fixes its answers, for a metric's provenance. `open_backend` is for the library's own use.

    >>> isinstance(load_chat_model("HuggingFaceTB/SmolVLM-500M-Instruct"), ChatModel)
    True
    """

    def __init__(self, open_backend: Callable[[], Backend]) -> None:
        self._open_backend = open_backend
        self._backend = open_backend()
        self._store = Store()
        self._unstored: OrderedDict[bytes, Any] = OrderedDict()  # so that a score and its evidence agree
        self._lock = fork_safe_lock()
        self._has_chosen = self._has_warned_of_text = False

    def __reduce__(self) -> tuple[Any, ...]:
        return ChatModel, (self._open_backend,)

    @property
    def signature(self) -> dict[str, str]:
        return dict(self._backend.signature)

    def check_sees_pictures(self) -> None:
        """Raise `InputError` if the model is known to read only text. No prompt is sent."""
        self._backend.check_sees_pictures()

    def choose(self, prompts: Sequence[Prompt], replies: Sequence[str]) -> list[list[float]]:
        """Give, for each of the `prompts`, the probability of each of the `replies`, in whatever case it is written.

        They add up to 1. Where a served model writes something else they are all 0, and a warning counts such prompts.
        """
        replies = _checked_replies(replies)

        def ask(new: Sequence[Prompt]) -> Answers:
            return ((index, stored_choice(choice)) for index, choice in self._backend.choose(new, replies))

        found: dict[int, list[float]] = {}
        unclear: list[str] = []
        is_from_text = False
        is_sound = functools.partial(is_choice, count=len(replies))
        for index, (chances, text) in self._answers(prompts, ["choose", replies], ask, is_sound):
            found[index] = list(chances)
            if any(chances):
                self._has_chosen = True
                is_from_text |= text is not None
            else:
                unclear.append(text)
                if len(unclear) >= PATIENCE and not self._has_chosen:
                    break
        if unclear:
            self._report_unclear(unclear, len(found), replies)
        if is_from_text and not self._has_warned_of_text:
            self._has_warned_of_text = True
            warn(
                f"The server of {self.signature['model']} gave no log-probabilities for its replies, so each counts as "
                "0 or 1 as it was written. Such scores are coarser, and are not comparable with other scores."
            )
        return [found[index] for index in range(len(found))]

    def write(self, prompts: Sequence[Prompt], max_tokens: int = 256) -> list[str]:
        """Write a reply of at most `max_tokens` to each of the `prompts`. A warning counts the empty ones."""
        found = [each.text for each in self._replies_in_order(prompts, max_tokens)]
        if empty := found.count(""):
            warn(
                f"The model {self.signature['model']} wrote nothing for {empty:,} of {counted(len(found), 'prompt')}. "
                "It may have refused, or spent its tokens on reasoning."
            )
        return found

    def _replies_in_order(self, prompts: Sequence[Prompt], max_tokens: int) -> list[Reply]:
        """For a caller that counts the empty ones itself."""
        found = dict(self._replies(prompts, max_tokens))
        return [found[index] for index in range(len(found))]

    def _replies(self, prompts: Sequence[Prompt], max_tokens: int) -> Iterator[tuple[int, Reply]]:
        """Each prompt's index with its reply, as they arrive."""
        _check_count("max_tokens", max_tokens, least=1)

        def ask(new: Sequence[Prompt]) -> Answers:
            return ((index, [reply.text, reply.is_cut]) for index, reply in self._backend.write(new, max_tokens))

        return ((index, Reply(*each)) for index, each in self._answers(prompts, ["write", max_tokens], ask, is_reply))

    def _answers(
        self,
        prompts: Iterable[Prompt],
        verb: object,
        ask: Callable[[Sequence[Prompt]], Answers],
        is_sound: Callable[[Any], bool],
    ) -> Answers:
        """The known ones come first. One that is not sound stays off the disk, so that the next run asks again."""
        prompts = _checked_prompts(prompts)
        if not prompts:
            return
        signature = self.signature
        distinct, places = _merged(prompts, [_VERSION, signature, verb])
        with self._lock:
            known = {key: self._unstored[key] for key in places if key in self._unstored}
        known |= {key: answer for key, answer in self._store.get(places).items() if is_sound(answer)}
        for key, answer in sorted(known.items(), key=lambda item: not is_sound(item[1])):
            yield from ((index, answer) for index in places[key])
        if new := [key for key in places if key not in known]:
            with progress(len(new), f"Asking {signature['model']}", "prompt") as bar, self._store.writing() as put:
                for number, answer in ask([distinct[key] for key in new]):
                    if not (is_sound(answer) and put(new[number], answer)):
                        self._remember(new[number], answer)
                    bar.update()
                    yield from ((index, answer) for index in places[new[number]])

    def _remember(self, key: bytes, answer: Any) -> None:
        with self._lock:
            self._unstored[key] = answer
            if len(self._unstored) > REMEMBERED_ANSWERS:
                self._unstored.popitem(last=False)

    def _report_unclear(self, texts: Sequence[str], total: int, replies: Sequence[str]) -> None:
        problem = (
            f"The model {self.signature['model']} answered {len(texts):,} of {counted(total, 'prompt')} with none of "
            f"{show(replies)}, as in {show(texts[0]) if texts[0] else 'an empty reply'}."
        )
        if self._has_chosen:
            warn(f"{problem} Each of those replies has a probability of 0 there.")
            return
        with self._lock:
            self._unstored.clear()  # the server may be set right before the next call
        raise InputError(f"{problem} Turn its reasoning off on the server, or name a model that answers directly.")


def load_chat_model(name: str, device: str | None = None, max_requests: int | None = None) -> ChatModel:
    """Name a chat model. Nothing is loaded or sent until it is used.

    Args:
        name: A name on the Hugging Face hub or a folder, to run in this process; or `http://HOST:PORT/v1#NAME` for a
            model on an OpenAI-compatible server, whose key is read from CAPWAP_API_KEY.
        device: Where a model in this process runs, as in `load_model`.
        max_requests: The most requests that a server may be sent, over all calls. A call that needs more is refused.

    Example:
        >>> judge = load_chat_model("http://127.0.0.1:8000/v1#my-model", max_requests=500)
        >>> judge.choose([], ["yes", "no"])
        []
    """
    name = os.fspath(name) if isinstance(name, os.PathLike) else name
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A chat model is named by a hub name, a folder or a server's address, not by {show(name)}.")
    if max_requests is not None:
        _check_count("max_requests", max_requests, least=0)
    if not is_address(name):
        return ChatModel(functools.partial(LocalModel, name, device))
    from capwap_eval._models.chat.served import ServedModel  # it imports pydantic

    return ChatModel(functools.partial(ServedModel, *split_address(name), max_requests))


def _merged(prompts: Sequence[Prompt], settings: object) -> tuple[dict[bytes, Prompt], dict[bytes, list[int]]]:
    """By key, each distinct prompt and its indices. Equal pictures become one object, which back ends group by."""
    prefix = key_of(settings).hex()
    digests: dict[int, str] = {}
    pictures: dict[str, ImageSource] = {}
    distinct: dict[bytes, Prompt] = {}
    places: dict[bytes, list[int]] = {}
    for index, prompt in enumerate(prompts):
        given: Any = prompt.picture
        if given is not None and id(given) not in digests:
            picture = given if isinstance(given, ImageSource) else ImageSource(f"of prompt {index}", given)
            digests[id(given)] = picture.digest()
            pictures.setdefault(digests[id(given)], picture)
        digest = digests.get(id(given), "")
        key = key_of(prefix, digest, prompt.context, prompt.text)
        distinct.setdefault(key, dataclasses.replace(prompt, picture=pictures.get(digest)))
        places.setdefault(key, []).append(index)
    return distinct, places


def _checked_prompts(prompts: Any) -> list[Prompt]:
    if isinstance(prompts, str) or not isinstance(prompts, Iterable):
        raise InputError(f"The prompts are {show(prompts)}. Give a list of Prompt.")
    listed = list(prompts)
    for index, each in enumerate(listed):
        if not (isinstance(each, Prompt) and isinstance(each.text, str) and isinstance(each.context, str)):
            raise InputError(f"Prompt {index} is {show(each)}. Give a Prompt whose text and context are strings.")
    return listed


def _checked_replies(replies: Any) -> list[str]:
    listed = list(replies) if isinstance(replies, Iterable) and not isinstance(replies, str) else []
    different = {each.strip().casefold() for each in listed if isinstance(each, str) and each.strip()}
    if not 2 <= len(different) == len(listed):
        raise InputError(f"The replies are {show(replies)}. Give a list of two or more different words.")
    return listed


def _check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise InputError(f"{name} is {show(value)}. Give a whole number of {least} or more.")
