"""Requests to an OpenAI-compatible server: only to its address, with no secret but its key, and none in an error."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from capwap_eval._base.errors import InputError, SetupError, describe
from capwap_eval._base.version import __version__
from capwap_eval._models.forks import loading

if TYPE_CHECKING:
    from openai import OpenAI

FORM = "http://HOST:PORT/v1#NAME"
_LISTING_SECONDS = 10  # listing models takes no work, so silence means that the server is stuck
_SHORTEST_SECRET = 8  # a shorter key, such as "EMPTY", is a placeholder, and could be a word of a reply
_LONGEST_QUOTE = 300
_BAD_KEY = re.compile(r"(valid|incorrect|wrong|missing) api.?key|api.?key (is )?(not valid|invalid)", re.IGNORECASE)


class Refusal(SetupError):
    """The server answered with an error, which `said` quotes."""

    def __init__(self, message: str, status: int = 0, said: str = "") -> None:
        super().__init__(message)
        self.status, self.said = status, said


def is_address(name: str) -> bool:
    return "://" in name or re.match(r"([^/\s]+@)?(\[[\da-f:]+\]|[\w.-]+):\d+(/|#|$)", name) is not None


def split_address(name: str) -> tuple[str, str]:
    """The server's base URL, and the model's name if it has one. No error quotes the address, which may hold a key."""
    address, _, model = name.strip().partition("#")
    if "@" in address or "?" in address or (_key_if_secret() and _key_if_secret() in name):
        raise InputError(
            "A server's address cannot hold a user, a password, a key or a query, since it is written to reports. "
            f"Write it as {FORM}, and put the key in CAPWAP_API_KEY."
        )
    try:
        parts = urlsplit(address)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or " " in address or not address.isprintable():
        raise InputError(f"The chat model's address is not valid. Write it as {FORM}, or with https.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc.lower()}{path}", unquote(model)


def without_key(text: str) -> str:
    key = _key_if_secret()
    return text.replace(key, "[key]") if key else text


def _key() -> str:
    return os.environ.get("CAPWAP_API_KEY", "").strip()


def _key_if_secret() -> str:
    return _key() if len(_key()) >= _SHORTEST_SECRET else ""


def quoted(text: str) -> str:
    """A server's words, fit for a message."""
    if key := _key():
        text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", without_key(text))
    return repr(" ".join(text.split())[:_LONGEST_QUOTE])


class Client:
    """It lasts for one call, so that no connection is there to be pickled or shared with a forked child."""

    def __init__(self, url: str, client: "OpenAI") -> None:
        self._url, self._client = url, client

    def list_models(self) -> Any:
        return self._send("/models", None)

    def complete(self, body: dict[str, Any]) -> Any:
        return self._send("/chat/completions", body)

    def _send(self, path: str, body: dict[str, Any] | None) -> Any:
        """The reply's JSON, or its text if it has none."""
        import openai

        try:
            if body is None:
                return _parsed(self._client.get(path, cast_to=str, options={"timeout": _LISTING_SECONDS}))
            return _parsed(self._client.post(path, cast_to=str, body=body))
        except openai.APIStatusError as error:
            failure: SetupError = self._refusal(error.status_code, error.response.text)
        except openai.APIConnectionError as error:
            failure = SetupError(
                f"The server at {self._url} does not answer: {quoted(describe(error.__cause__ or error))}. "
                "Check that it is running, and its address."
            )
        raise failure  # outside the handler, since the client's own error holds the key

    def _refusal(self, status: int, text: str) -> Refusal:
        found = _parsed(text)
        for field in ("error", "message", "detail"):
            found = found.get(field) or found if isinstance(found, dict) else found
        said = quoted(str(found))
        if status == 401 or (status in (400, 403) and _BAD_KEY.search(said)):
            # Its words are left out, since servers quote parts of the key there.
            problem = "refuses the key in CAPWAP_API_KEY" if _key() else "needs a key"
            fix = "Set CAPWAP_API_KEY to its key. OPENAI_API_KEY is never read."
            return Refusal(f"The server at {self._url} {problem}. {fix}", 401)
        if 300 <= status < 400:
            problem, fix = "redirects to another address", "If you trust that address, name it instead."
        else:
            problem = f"answers {said}"
            fix = {
                403: "Check that the key in CAPWAP_API_KEY may use this model.",
                404: f"Check the model's name and the address, which is usually {FORM}.",
                429: "Check your quota, or set CAPWAP_CONCURRENCY to a lower number, and run again.",
            }.get(status, "See the server's log, and run again.")
        return Refusal(f"The server at {self._url} {problem} (status {status}). {fix}", status, said)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


@contextmanager
def connected(url: str) -> Iterator[Client]:
    with loading:
        import openai

    class OwnHeaders(openai.OpenAI):
        @property
        def default_headers(self) -> dict[str, Any]:
            """The usual ones come partly from OPENAI_* variables, which are meant for another server."""
            kinds = dict.fromkeys(("Accept", "Content-Type"), "application/json")
            return {**kinds, "User-Agent": f"capwap/{__version__}", **self.auth_headers}

    if not (_key().isascii() and _key().isprintable()):
        raise SetupError("CAPWAP_API_KEY holds a line break or another character that no key has. Set it again.")
    # A proxy would take "localhost" to mean itself.
    is_here = re.match(r"http://(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])(:|/|$)", url)
    transport = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_here)
    if not _key():  # the client insists on one
        transport.event_hooks["request"].append(lambda request: request.headers.pop("Authorization", None))
    with OwnHeaders(base_url=url, api_key=_key() or "unused", http_client=transport) as client:
        yield Client(url, client)
