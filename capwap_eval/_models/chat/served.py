"""A chat model on an OpenAI-compatible server."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from more_itertools import flatten, map_reduce
from pydantic import ValidationError

from capwap_eval._base.errors import InputError, SetupError, counted, show, warn
from capwap_eval._base.images import ImageSource
from capwap_eval._base.progress import announce
from capwap_eval._models.chat.protocol import Prompt, Reply
from capwap_eval._models.chat.served_choices import probabilities
from capwap_eval._models.chat.served_client import FORM, Client, Refusal, connected, quoted, without_key
from capwap_eval._models.chat.served_listing import Listed, find_served, unknown_model
from capwap_eval._models.chat.served_messages import LONGEST_SIDE, Completion, data_url, messages
from capwap_eval._models.chat.served_threads import as_completed
from capwap_eval._models.forks import fork_safe_lock

CONCURRENCY, MOST_CONCURRENCY = 16, 512
_CHOOSING = {"max_tokens": 16, "logprobs": True, "top_logprobs": 20}  # room for "**Answer:** Yes"
_BAD_REQUEST = (400, 413, 415, 422)
_ABOUT_PICTURES = re.compile(r"image|multi-?modal|vision|mmproj|text.only", re.IGNORECASE)
_ABOUT_SIZE = re.compile(r"too (large|big|long|small)|exceed|longer than|size|length|pixels|policy", re.IGNORECASE)
_COLOUR_QUESTION = "What is the colour of it? Say it in a word."
_TOKENS_WITHOUT_PICTURE = range(16, 80)  # for that question in a chat template. A picture adds 64 or more

Settings = dict[str, Any]


class ServedModel:
    """Its first request of each kind goes alone, so that a fault costs one request and gives one error."""

    def __init__(self, url: str, name: str, max_requests: int | None) -> None:
        self._url, self._name, self._max_requests = url, name, max_requests
        self._sent = 0
        self._lock = fork_safe_lock()
        self._accepted: dict[tuple[str, bool], Settings] = {}  # by the settings wanted, and whether there is a picture
        self._has_seen = False

    @functools.cached_property
    def _model(self) -> Listed:
        return find_served(self._url, self._name)

    @property
    def signature(self) -> dict[str, str]:
        revision = {"revision": self._model.revision} if self._model.revision else {}
        return {"model": self._model.name, **revision, "server": self._url, "picture_size": str(LONGEST_SIDE)}

    def check_sees_pictures(self) -> None:
        """By its server's list, which costs nothing. The first request with a picture tells the rest."""
        if self._model.is_text_only:
            raise self._text_only("its server says so")

    def write(self, prompts: Sequence[Prompt], max_tokens: int) -> Iterator[tuple[int, Reply]]:
        for index, completion in self._completions(prompts, {"max_tokens": max_tokens}):
            yield index, Reply(without_key(completion.text), completion.is_cut)

    def choose(self, prompts: Sequence[Prompt], replies: Sequence[str]) -> Iterator[tuple[int, list[float]]]:
        for index, completion in self._completions(prompts, _CHOOSING):
            yield index, probabilities(without_key(completion.text), completion.tokens, replies)

    def _completions(self, prompts: Sequence[Prompt], wanted: Settings) -> Iterator[tuple[int, Completion]]:
        limit = _concurrency()
        order = _by_prefix(prompts)
        has_pictures = prompts[order[0]].picture is not None
        if has_pictures:
            self.check_sees_pictures()
        self._check_room(len(prompts))
        announce(f"Sending {counted(len(prompts), 'request')} to {self._model.name} at {self._url}.")
        encoded = functools.lru_cache(maxsize=1)(data_url)

        def requests() -> Iterator[tuple[int, str | None]]:
            for index in order:
                picture = prompts[index].picture
                picture_url = encoded(picture) if picture else None
                self._count_request()
                yield index, picture_url

        def ask(request: tuple[int, str | None]) -> tuple[int, Completion]:
            index, picture_url = request
            try:
                return index, self._complete(client, prompts[index], picture_url, self._accepted[kind])
            except Refusal as refusal:
                raise self._explained(refusal, prompts[index]) from None

        kind, pending = (repr(wanted), has_pictures), requests()
        with connected(self._url) as client:
            if kind not in self._accepted:
                index, picture_url = next(pending)
                first, settings = self._negotiate(client, prompts[index], picture_url, {**wanted, "temperature": 0})
                if picture_url and not self._has_seen:
                    self._check_picture_arrived(client, prompts[index], first, settings, len(prompts) - 1)
                    self._has_seen = True
                self._accepted[kind] = settings
                yield index, first
            yield from as_completed(ask, pending, limit)

    def _complete(self, client: Client, prompt: Prompt, picture_url: str | None, settings: Settings) -> Completion:
        found = client.complete({"model": self._model.name, "messages": messages(prompt, picture_url), **settings})
        try:
            completion = Completion.model_validate(found)
        except ValidationError:
            completion = None
        if completion is None:  # outside the handler, since pydantic's error quotes the server
            raise SetupError(
                f"The server at {self._url} answers {quoted(str(found))}, which is not a chat completion. "
                f"Check the address, which is usually {FORM}."
            )
        return completion

    def _negotiate(
        self, client: Client, prompt: Prompt, picture_url: str | None, settings: Settings
    ) -> tuple[Completion, Settings]:
        """The first completion, and the settings that the server accepts."""
        while True:
            try:
                completion = self._complete(client, prompt, picture_url, settings)
                break
            except Refusal as refusal:
                if (plainer := _plainer(settings, refusal)) is None:
                    raise self._explained(refusal, prompt) from None
                settings = plainer
        if self._model.is_replaced_by(completion.model or ""):
            raise unknown_model(self._url, self._model)
        if "temperature" not in settings:
            warn(f"{self._described} refuses a temperature of 0, so its answers are sampled and may not repeat.")
        return completion, settings

    def _check_picture_arrived(
        self, client: Client, prompt: Prompt, completion: Completion, settings: Settings, to_come: int
    ) -> None:
        """Some servers drop a picture silently. Others only leave it out of their count, so ask to be sure."""
        characters = len(prompt.context + prompt.text)
        if not max(characters / 6, _TOKENS_WITHOUT_PICTURE.start) <= completion.prompt_tokens < characters / 4 + 64:
            return
        if self._max_requests is not None and self._sent + to_come >= self._max_requests:
            warn(
                f"{self._described} counts too few tokens for a picture, and may not see it. "
                "Allow one more request, which checks that."
            )
            return
        from PIL import Image

        announce("Sending one more request, to check that the model sees pictures.")
        self._count_request()
        green = data_url(ImageSource("green", Image.new("RGB", (448, 448), (0, 160, 0))))
        short = {name: 16 if name.startswith("max_") else value for name, value in settings.items()}
        probe = self._complete(client, Prompt(_COLOUR_QUESTION), green, short)
        is_counted = probe.prompt_tokens != completion.prompt_tokens
        if is_counted and probe.prompt_tokens in _TOKENS_WITHOUT_PICTURE and "green" not in probe.text.casefold():
            raise self._text_only("its server counts no tokens for one, and it cannot name the colour of one")

    def _explained(self, refusal: Refusal, prompt: Prompt) -> Exception:
        is_first_picture = prompt.picture is not None and not self._has_seen
        if refusal.status in (400, 404, 415, 422, 500, 501):
            words = refusal.said.replace(self._model.name, "")
            if is_first_picture and _ABOUT_PICTURES.search(words) and not _ABOUT_SIZE.search(words):
                return self._text_only(f"its server answers {refusal.said}")
            if self._model.others and not self._accepted and "model" in words.casefold():
                return unknown_model(self._url, self._model)
        if refusal.status not in _BAD_REQUEST:
            return refusal
        about = f" about image {show(prompt.picture.image_id)}" if prompt.picture else ""
        return InputError(
            f"{self._described} refuses the prompt {show(prompt.text)}{about}: {refusal.said}. "
            f"{'Check that the model sees pictures. Otherwise c' if is_first_picture else 'C'}hange that item or "
            "the server's limits, and run again."
        )

    @property
    def _described(self) -> str:
        return f"The model {self._model.name} at {self._url}"

    def _text_only(self, reason: str) -> InputError:
        return InputError(
            f"{self._described} reads only text, and cannot see a picture: {reason}. Name a vision-language model."
        )

    def _count_request(self) -> None:
        with self._lock:
            self._check_room(1)
            self._sent += 1

    def _check_room(self, count: int) -> None:
        if self._max_requests is not None and self._sent + count > self._max_requests:
            after = f", after {self._sent:,} so far" if self._sent else ""
            raise InputError(
                f"This would send {counted(count, 'request')} to {self._model.name} at {self._url}{after}, and "
                f"max_requests (--max-requests) is {self._max_requests:,}. Raise it, or use fewer items."
            )


def _plainer(settings: Settings, refusal: Refusal) -> Settings | None:
    """The settings without what the server objects to, or None if they are not at fault."""
    if refusal.status not in (400, 403, 422, 500, 501):
        return None
    said = refusal.said.casefold()

    def without(*names: str) -> Settings:
        return {name: value for name, value in settings.items() if name not in names}

    if "max_tokens" in settings and "max_completion_tokens" in said:
        return {**without("max_tokens"), "max_completion_tokens": settings["max_tokens"]}
    if "temperature" in settings and "temperature" in said and "logprobs" not in said:
        return without("temperature")
    if "logprobs" not in settings:
        return None
    if re.search(r"log.?prob", said):
        is_over_limit = settings["top_logprobs"] > 5 and re.search(r"\b([5-9]|1\d|20)\b", said)
        return {**settings, "top_logprobs": 5} if is_over_limit else without("logprobs", "top_logprobs")
    is_unexplained = refusal.status in (400, 422) and not _ABOUT_PICTURES.search(said)
    return without("logprobs", "top_logprobs") if is_unexplained else None


def _by_prefix(prompts: Sequence[Prompt]) -> list[int]:
    """Those with a picture first. Those that start alike are side by side, so that the server's prefix cache works."""
    by_prefix = map_reduce(range(len(prompts)), lambda index: (prompts[index].picture, prompts[index].context))
    by_picture = map_reduce(flatten(by_prefix.values()), lambda index: prompts[index].picture)
    text_only = by_picture.pop(None, [])
    return [*flatten(by_picture.values()), *text_only]


def _concurrency() -> int:
    setting = os.environ.get("CAPWAP_CONCURRENCY") or str(CONCURRENCY)
    if not re.fullmatch(r"[0-9]{1,4}", setting) or not 1 <= int(setting) <= MOST_CONCURRENCY:
        raise InputError(f"CAPWAP_CONCURRENCY is {show(setting)}. Give a whole number from 1 to {MOST_CONCURRENCY}.")
    return int(setting)
