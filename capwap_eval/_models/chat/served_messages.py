"""What a server is sent for a prompt, and the parts of its answers that are read."""

import base64
import io
import re
from typing import Any

from pydantic import BaseModel

from capwap_eval._base.images import ImageSource
from capwap_eval._models.chat.protocol import Prompt

LONGEST_SIDE = 1024
_JPEG_QUALITY = 95
# The first character of <|im_end|>, <image>, </s>, <__media__>, [INST], [img-0] and their like.
_TEMPLATE_TOKEN = re.compile(r"<(?=[^\s<>]{1,64}>)|\[(?=/?[A-Z][A-Z_]{2,}\]|img(-\d+)?\]|[gs]MASK\]|e~\[)")


def data_url(picture: ImageSource) -> str:
    image = picture.open()
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.info.clear()  # a file's comment is not the server's business
    image.save(file := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def messages(prompt: Prompt, picture_url: str | None) -> list[dict[str, Any]]:
    """A server reads its template's tokens in any text, and has no way to escape them. A space breaks each up."""
    text = _TEMPLATE_TOKEN.sub(r"\g<0> ", prompt.context + prompt.text).encode(errors="replace").decode()
    parts = [{"type": "image_url", "image_url": {"url": picture_url}}, {"type": "text", "text": text}]
    return [{"role": "user", "content": parts if picture_url else text}]


class Candidate(BaseModel):
    token: str
    logprob: float | None = None  # JSON has no minus infinity


class Token(Candidate):
    top_logprobs: list[Candidate] | None = None


class Logprobs(BaseModel):
    content: list[Token] | None = None


class Part(BaseModel):
    text: str = ""


class Message(BaseModel):
    content: str | list[Part] | None = None


class Choice(BaseModel):
    message: Message
    finish_reason: str | None = None
    logprobs: Logprobs | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None


class Completion(BaseModel):
    choices: list[Choice]
    model: str | None = None
    usage: Usage | None = None

    @property
    def text(self) -> str:
        content = self.choices[0].message.content if self.choices else None
        return ("".join(part.text for part in content) if isinstance(content, list) else content or "").strip()

    @property
    def is_cut(self) -> bool:
        return any(choice.finish_reason in ("length", "content_filter") for choice in self.choices)

    @property
    def tokens(self) -> list[Token]:
        return (self.choices[0].logprobs.content or []) if self.choices and self.choices[0].logprobs else []

    @property
    def prompt_tokens(self) -> int:
        return (self.usage.prompt_tokens or 0) if self.usage else 0
