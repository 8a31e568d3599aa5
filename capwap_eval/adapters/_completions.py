"""What a policy wrote, as a caption. Nothing that it writes may end a run."""

from collections.abc import Mapping
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.text import is_unicode
from capwap_eval._inputs.extraction import Extraction


class RepairingExtraction(Extraction):
    """What is left of an output is always a text that can be scored."""

    def cut(self, output: str) -> tuple[str, bool]:
        if not is_unicode(output):  # a length limit can fall in the middle of a character
            output = output.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return super().cut(output)


def text_of(completion: Any) -> str:
    """Plain text, or the assistant's last message, whose content may be a list of parts."""
    if isinstance(completion, str):
        return str(completion)
    if not isinstance(completion, list) or not all(isinstance(message, Mapping) for message in completion):
        raise InputError(
            f"The completion {show(completion)} is neither text nor a list of messages. Give one of those."
        )
    said = [message.get("content") for message in completion if message.get("role", "assistant") == "assistant"]
    content = said[-1] if said else None
    if isinstance(content, list):
        return " ".join(part.get("text") or "" if isinstance(part, Mapping) else str(part) for part in content)
    return str(content or "")
