"""Cut a model's output down to its caption: what `extract=` does."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from capwap_eval._base.errors import InputError, plugin_errors, show
from capwap_eval._base.text import MAX_TEXT_LENGTH

Extract: TypeAlias = str | re.Pattern[str] | Callable[[str], str | None]
"""One of "auto", "plain" and "none"; a regular expression; or a function from a model's output to its caption."""

_THOUGHT = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_OPENS = rf"<{_THOUGHT}>|\[THINK\]|\u25c1think\u25b7|<\|begin_of_thought\|>|<\|channel\|?>(?:analysis|thought)"
_CLOSES = (
    rf"</{_THOUGHT}>|\[/THINK\]|\u25c1/think\u25b7|<\|end_of_thought\|>|<channel\|>|<\|channel\|>final<\|message\|>"
)
_REASONING = re.compile(f"({_OPENS})|{_CLOSES}", re.IGNORECASE)
_REPLY = re.compile(  # what a chat template puts before the model's own words
    r"<\|(?:im_)?start\|>\s*assistant|<\|start_header_id\|>assistant<\|end_header_id\|>|<start_of_turn>\s*model"
    r"|<[|\uff5c]assistant[|\uff5c]>:?|<\|turn>model|\[/INST\]|<end_of_utterance>\s*Assistant:",
    re.IGNORECASE,
)
_NEXT_TURN = re.compile(r"<\|im_start\|>|<\|start_header_id\|>|<start_of_turn>|<\|user\|>|\[INST\]")
_TRANSCRIPT = re.compile(r"(?:<s>|<image>|<\|im_start\|>|\s)*+(?:(?:USER|User):|(?:system|user)\r?\n)")
_PLAIN_REPLY = re.compile(r"(?:ASSISTANT|Assistant):|\n(?:assistant|model)\r?\n")
_TOKEN = re.compile(
    r"<[|\uff5c](?!unk\b)[\w\u2581.-]{1,40}[|\uff5c]>|<turn\|>|\[(?:CLS|SEP|PAD|BOS|EOS|SOS)\]|\b(?:start|end)seq\b"
    r"|</?(?:s|answer|image)>|<(?:pad|[bes]os|start|end|eoa|(?:start|end)_of_(?:turn|text|utterance))>",
    re.IGNORECASE,
)
_END = re.compile(r"<end>|<eos>|\bendseq\b|<end_of_turn>|<\|(?:endoftext|im_end|eot_id)\|>", re.IGNORECASE)
MARKDOWN = re.compile(r"^ {0,3}(?:#{1,6} |[-*+] +\S|```)|\*\*[^\s*][^*\n]{0,200}\*\*|\]\(https?:", re.MULTILINE)


@dataclass(frozen=True)
class Extraction:
    """`rule` is "auto", "plain", "none", a compiled pattern or a function."""

    rule: Any = "none"

    @classmethod
    def checked(cls, extract: Extract | None) -> "Extraction":
        if extract is None or extract in ("auto", "plain", "none"):
            return cls(extract or "auto")
        if isinstance(getattr(extract, "pattern", None), str) or callable(extract):
            return cls(extract)
        fix = 'Give "auto", "plain", "none", a regular expression or a function.'
        if (
            not isinstance(extract, str) or not extract or extract.isalpha()
        ):  # a word is a slip: it could keep only itself
            raise InputError(f"extract is {show(extract)}. {fix}")
        try:
            return cls(re.compile(extract, re.DOTALL))
        except (re.error, RecursionError, OverflowError) as error:
            raise InputError(f"extract is {show(extract)}, which is no regular expression ({error}). {fix}") from None

    @property
    def drops_tokens(self) -> bool:
        return self.rule in ("auto", "plain")

    def keeps_whole(self, outputs: Sequence[str]) -> bool:
        """A quick test of many at once."""
        return self.rule == "none" or (self.rule == "auto" and not _has_sign(" ".join(outputs)))

    def cut(self, output: str) -> tuple[str, bool]:
        """The caption, and whether reasoning or template tokens were dropped. No caption at all is ""."""
        if self.drops_tokens:
            text = without_scaffolding(output)
            return without_markdown(text) if self.rule == "plain" else text, text != output
        if self.rule == "none":
            return output, False
        if isinstance(self.rule, re.Pattern):
            matches = [each for each in self.rule.finditer(output) if each[0]]
            groups = (matches[-1].groups() or [matches[-1][0]]) if matches else []
            return next((each for each in groups if each is not None), ""), False
        with plugin_errors(f"The function given as extract failed on {show(output)}"):
            return self.rule(output) or "", False


def _has_sign(text: str) -> bool:
    """What any kind of scaffolding needs, and few captions have."""
    return "<" in text or "[" in text or ":" in text or "\n" in text or "seq" in text or "\u25c1" in text


def without_scaffolding(output: str) -> str:
    """A model's reply without the prompt before it, its reasoning, and the tokens of its template."""
    if not _has_sign(output):
        return output
    text = _REPLY.split(output)[-1]
    if text != output:
        text = _NEXT_TURN.split(text, maxsplit=1)[0]
    elif _TRANSCRIPT.match(text):  # decoded with the prompt, and without special tokens
        text = _PLAIN_REPLY.split(text)[-1]
    return without_tokens(_until_end(_without_reasoning(text)))


def _until_end(text: str) -> str:
    """A decoder that is not stopped goes on after its end token. The same token may also pad on the left."""
    parts = _END.split(text)
    return next((each for each in parts if without_tokens(each).strip()), parts[0])


def without_tokens(text: str) -> str:
    return _TOKEN.sub(" ", text)


def _without_reasoning(text: str) -> str:
    """A template may open the block in the prompt, and a length limit may cut it off before it closes."""
    kept: list[str] = []
    start, is_inside = 0, False
    for mark in _REASONING.finditer(text):
        if not is_inside:
            if mark[1]:
                kept.append(text[start : mark.start()])
            else:
                kept.clear()
        start, is_inside = mark.end(), bool(mark[1])
    return " ".join(kept if is_inside else [*kept, text[start:]])


def without_markdown(text: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        return text  # it is refused next, and parsing it would take long
    parts = []
    for block in _markdown_parser().parse(text):
        if block.children is None:
            parts.append(block.content)  # only a block of code has any
        else:
            parts.append("".join(" " if "break" in each.type else each.content for each in block.children))
    return " ".join(filter(None, parts))


@functools.cache
def _markdown_parser() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default").disable("reference")
