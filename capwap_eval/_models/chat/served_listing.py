"""Find a model in the list that its server gives."""

import re
from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError, counted, did_you_mean, some_of
from capwap_eval._models.chat.served_client import Refusal, connected, without_key
from capwap_eval._models.store import key_of

_NO_LIST = (400, 403, 404, 405, 501)  # a gateway may serve chat alone


@dataclass(frozen=True)
class Listed:
    name: str
    revision: str = ""  # a hash of what the server says of its weights
    is_text_only: bool = False
    others: tuple[str, ...] = ()  # if the name is not listed, those that are

    def is_replaced_by(self, answering: str) -> bool:
        """Whether another model answers in its place. An alias is the start of the dated name that it stands for."""
        return answering in self.others and not answering.startswith(self.name.removesuffix("-latest"))


def find_served(url: str, name: str) -> Listed:
    listing = _listing(url, name)
    entries = {without_key(each["id"]): each for each in _records(listing, "data") if isinstance(each.get("id"), str)}
    if not name and len(entries) != 1:
        found = f"has {counted(len(entries), 'model')}: {some_of(list(entries), 10)}" if entries else "lists no model"
        raise InputError(f"The server at {url} {found}. Check that the address ends as /v1 does, and add #NAME to it.")
    name = name or next(iter(entries))
    for listed, entry in entries.items():
        aliases = entry["aliases"] if isinstance(entry.get("aliases"), list) else []
        if name == listed or (name not in entries and (name in aliases or _bare(name) == _bare(listed))):
            return Listed(name, _revision(entry), _is_text_only(entry, _records(listing, "models")))
    unlisted = Listed(name, others=tuple(entries))
    if len(entries) == 1:  # such a server may answer to any name. Those with many models have unlisted aliases
        raise unknown_model(url, unlisted)
    return unlisted


def unknown_model(url: str, model: Listed) -> InputError:
    return InputError(
        f"The server at {url} has no model called {model.name!r}.{did_you_mean(model.name, model.others)} "
        f"Put one of these after the #: {some_of(model.others, 10)}."
    )


def _listing(url: str, name: str) -> Any:
    try:
        with connected(url) as client:
            return client.list_models()
    except Refusal as refusal:
        if refusal.status not in _NO_LIST or (refusal.status == 403 and not name):
            raise
        return None


def _records(listing: Any, field: str) -> list[dict[str, Any]]:
    found = listing.get(field) if isinstance(listing, dict) else listing
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _bare(name: str) -> str:
    return re.sub(r"^models/|:latest$", "", name)  # as Gemini and Ollama list theirs


def _revision(entry: dict[str, Any]) -> str:
    """`created` is the time of the request for vLLM and llama.cpp, but that of the weights for Ollama's library."""
    meta = entry["meta"] if isinstance(entry.get("meta"), dict) else {}
    facts = [entry.get("root"), meta.get("n_params"), meta.get("size")]
    facts.append(entry.get("created") if entry.get("owned_by") == "library" else None)
    return key_of(facts).hex()[:12] if any(facts) else ""


def _is_text_only(entry: dict[str, Any], details: list[dict[str, Any]]) -> bool:
    """As OpenRouter and llama.cpp say it."""
    match entry, details:
        case {"architecture": {"input_modalities": [_, *_] as kinds}}, _:
            return "image" not in kinds
        case {"owned_by": "llamacpp"}, [{"capabilities": [*kinds]}]:
            return "multimodal" not in kinds
    return False
