"""The one interface to chat models. It asks its back end only what nobody has asked before."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.progress import progress
from capwap_eval._models.chat.protocol import Backend, Prompt, Reply
from capwap_eval._models.store import Store, key_of

REMEMBERED_ANSWERS = 200_000


class ChatModel:
    """A chat model from `load_chat_model`."""

    def __init__(self, open_backend: Callable[[], Backend]) -> None:
        self._open_backend = open_backend
        self._backend = open_backend()
        self._store = Store()

    def __reduce__(self) -> tuple[Any, ...]:
        return ChatModel, (self._open_backend,)

    @property
    def signature(self) -> dict[str, str]:
        return dict(self._backend.signature)

    def check_sees_pictures(self) -> None:
        """Raise `InputError` if the model is known to read only text."""
        self._backend.check_sees_pictures()

    def choose(self, prompts: Sequence[Prompt], replies: Sequence[str]) -> list[list[float]]:
        """Give, for each of the `prompts`, the probability of each of the `replies`."""
        found = dict(self._answers(prompts, ["choose", list(replies)], lambda new: self._backend.choose(new, replies)))
        return [list(found[index]) for index in range(len(prompts))]

    def write(self, prompts: Sequence[Prompt], max_tokens: int = 256) -> list[str]:
        """Write a reply of at most `max_tokens` to each of the `prompts`."""
        found = dict(self._replies(prompts, max_tokens))
        return [found[index].text for index in range(len(prompts))]

    def _replies(self, prompts: Sequence[Prompt], max_tokens: int) -> Iterator[tuple[int, Reply]]:
        """Each prompt's index with its reply, as they arrive."""

        def ask(new: Sequence[Prompt]) -> Iterator[tuple[int, Any]]:
            return ((index, dataclasses.astuple(reply)) for index, reply in self._backend.write(new, max_tokens))

        return ((index, Reply(*stored)) for index, stored in self._answers(prompts, ["write", max_tokens], ask))

    def _answers(
        self, prompts: Sequence[Prompt], verb: object, ask: Callable[[Sequence[Prompt]], Iterator[tuple[int, Any]]]
    ) -> Iterator[tuple[int, Any]]:
        if not prompts:
            return
        signature = self.signature
        digests = {picture: picture.digest() for picture in {prompt.picture for prompt in prompts} if picture}
        places: dict[bytes, list[int]] = {}
        for index, prompt in enumerate(prompts):
            digest = prompt.picture and digests[prompt.picture]
            places.setdefault(key_of(signature, verb, digest, prompt.context, prompt.text), []).append(index)
        known = self._store.get(places)
        yield from ((index, answer) for key, answer in known.items() for index in places[key])
        if new := [key for key in places if key not in known]:
            with progress(len(new), f"Asking {signature['model']}", "prompt") as bar:
                for number, answer in ask([prompts[places[key][0]] for key in new]):
                    self._store.put(new[number], answer)
                    bar.update()
                    yield from ((index, answer) for index in places[new[number]])


def load_chat_model(name: str, device: str | None = None, max_requests: int | None = None) -> ChatModel:
    """Name a chat model. Nothing is loaded or sent until it is used.

    Args:
        name: A name on the Hugging Face hub or a folder, to run in this process; or `http://HOST:PORT/v1#NAME`.
        device: Where a model in this process runs.
        max_requests: The most requests that may be sent to a server, over all calls.

    Example:
        >>> judge = load_chat_model("http://127.0.0.1:8000/v1#my-model", max_requests=500)
    """
    if not isinstance(name, str):
        raise InputError(f"A chat model is named by a string, not by {show(name)}.")
    return ChatModel(functools.partial(_local, name, device))


def _local(name: str, device: str | None) -> Backend:
    from capwap_eval._models.chat.local import LocalModel

    return LocalModel(name, device)
