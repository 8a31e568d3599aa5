"""The chat models of one run, and which of them is its judge."""

import os
from typing import TypeAlias

from capwap_eval._base.errors import InputError, show, warn
from capwap_eval._models.chat.model import ChatModel, load_chat_model

DEFAULT_JUDGE = "HuggingFaceTB/SmolVLM-500M-Instruct"

JudgeChoice: TypeAlias = str | os.PathLike[str]


class ChatModels:
    """One object for each name, so that the cap on requests is for the whole run."""

    def __init__(
        self, judge: JudgeChoice | None = None, device: str | None = None, max_requests: int | None = None
    ) -> None:
        if not isinstance(judge, str | os.PathLike | None) or (isinstance(judge, str) and not judge.strip()):
            raise InputError(
                f"judge is {show(judge)}. Give a model's name, a folder, or a server such as "
                "http://127.0.0.1:8000/v1#name."
            )
        check_max_requests(max_requests)
        self.judge = None if judge is None else os.fspath(judge)
        self.max_requests = max_requests
        self.times_asked = 0
        self._device = device
        self._models: dict[str, ChatModel] = {}

    def get(self, name: str | None) -> ChatModel:
        self.times_asked += 1
        return self.named(name or self.judge or DEFAULT_JUDGE)

    def named(self, name: str) -> ChatModel:
        if name not in self._models:
            self._models[name] = load_chat_model(name, device=self._device, max_requests=self.max_requests)
        return self._models[name]

    def warn_if_unused(self) -> None:
        if self.judge is not None and self.judge not in self._models:
            warn(
                "A judge was named, but none of these metrics asks it. Give the pictures (images= or --images) and a "
                "metric such as faithfulness, or leave the judge out."
            )


def check_max_requests(limit: object) -> None:
    if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int) or limit < 0):
        raise InputError(f"max_requests is {show(limit)}. Give the most requests to send to a server: 0 or more.")
