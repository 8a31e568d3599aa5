"""A reward as a reward function for TRL's GRPOTrainer and RLOOTrainer."""

from __future__ import annotations

import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from capwap_eval._base.errors import InputError, did_you_mean, show
from capwap_eval._base.text import MAX_TEXT_LENGTH
from capwap_eval._core.reward import Reward, reward, summed
from capwap_eval._core.selection import inputs_of
from capwap_eval._core.weights import Weights
from capwap_eval._inputs.examples import ANNOTATIONS, STANDARD_INPUTS


class TRLReward:
    """A reward function for TRL's GRPOTrainer and RLOOTrainer. Inputs that it lacks come from the dataset's columns.

    A completion with no caption gets the worst reward. It never gets None, which TRL would count as 0.

    Args:
        metrics: A `Reward`, or what `reward` takes as its metrics.
        columns: For an input whose column has another name, that name, as in {"references": "captions"}.
        extract: Cuts a completion down to its caption. It is a function, or a regular expression whose first group (or
            whole match) is taken from its last match.
        name: The name in the trainer's logs.

    Example:
        >>> function = TRLReward("rouge_l", extract="<caption>(.*)</caption>")
        >>> function(completions=["<caption>a dog</caption>", "a dog"], references=[["a dog"], ["a dog"]])
        [1.0, 0.0]
    """

    def __init__(
        self,
        metrics: Reward | Weights,
        *,
        columns: Mapping[str, str] | None = None,
        extract: str | re.Pattern[str] | Callable[[str], str | None] | None = None,
        name: str | None = None,
    ) -> None:
        self._reward = metrics if isinstance(metrics, Reward) else reward(metrics)
        self._wanted = inputs_of(self._reward._recipe.metrics.values()) - {"caption", "reader", "train_captions"}
        self._columns = dict(columns or {})
        known = {"image_id", "question", "answers", *STANDARD_INPUTS, *self._wanted}
        for unknown in self._columns.keys() - known:
            raise InputError(
                f"columns names the input {show(unknown)}, which no metric uses.{did_you_mean(str(unknown), known)} "
                "Write {input: column}."
            )
        try:
            self._extract = re.compile(extract, re.DOTALL) if isinstance(extract, str) else extract
        except re.error as error:
            raise InputError(
                f"extract is {show(extract)}, which is no regular expression ({error}). Mend it."
            ) from None
        self.__name__ = name or re.sub(r"\W+", "_", "_".join(self._reward._recipe.metrics))

    def __call__(
        self, prompts: object = None, completions: Sequence[str | Sequence[Mapping[str, object]]] = (), **rest: object
    ) -> list[float]:
        """Reward the `completions`, which are texts or conversations. The `prompts` are not used.

        `rest` holds the dataset's columns, with one entry for each completion, and the trainer's own objects.
        """
        given = {name: value for name in ("image_id", *self._wanted) if (value := self._column(name, rest)) is not None}
        if "qa_pairs" in self._wanted - given.keys() - self._reward._recipe.tables.keys():
            given |= self._single_questions(rest)
        parts = self._reward.parts(
            [self._caption(completion) for completion in completions],
            given.get("image_id"),
            **{name: given.get(name) for name in ANNOTATIONS},
            images=given.get("image"),
            fields={name: value for name, value in given.items() if name not in STANDARD_INPUTS} or None,
        )
        if len(parts) > 1 and completions and callable(log := rest.get("log_metric")):
            for key, values in parts.items():
                log(f"rewards/{self.__name__}/{key}", statistics.fmean(values))
        return summed(parts.values())

    def _column(self, name: str, rest: Mapping[str, Any]) -> Any:
        if name not in self._columns:
            has_own = name in self._reward._recipe.tables and self._column("image_id", rest) is not None
            return None if has_own else rest.get(name)
        if self._columns[name] not in rest:
            present = [key for key, value in rest.items() if isinstance(value, list)]
            raise InputError(
                f"The dataset has no column {show(self._columns[name])} for {name}; it has {show(present)}. "
                "Mend columns=, and keep remove_unused_columns=False."
            )
        return rest[self._columns[name]]

    def _single_questions(self, rest: Mapping[str, Any]) -> dict[str, Any]:
        """A dataset with one question a row."""
        questions, answers = self._column("question", rest), self._column("answers", rest) or rest.get("answer")
        if questions is None or answers is None:
            return {}
        pairs = zip(questions, answers, strict=True)
        return {"qa_pairs": [[{"question": text, "answers": gold}] for text, gold in pairs]}

    def _caption(self, completion: Any) -> str:
        text = _text_of(completion)
        if isinstance(self._extract, re.Pattern):
            matches = list(self._extract.finditer(text))
            text = (matches[-1][min(self._extract.groups, 1)] or "") if matches else ""
        elif self._extract:
            text = self._extract(text) or ""
        return text[:MAX_TEXT_LENGTH]  # a policy that rambles must not end the run


def _text_of(completion: Any) -> str:
    """Plain text, or the assistant's last message, whose content may be a list of parts."""
    if isinstance(completion, str):
        return completion
    if not isinstance(completion, list) or not all(isinstance(message, Mapping) for message in completion):
        raise InputError(
            f"The completion {show(completion)} is neither text nor a list of messages. Give one of those."
        )
    said = [message.get("content") for message in completion if message.get("role", "assistant") == "assistant"]
    content = said[-1] if said else None
    if isinstance(content, list):
        return " ".join(part.get("text") or "" for part in content if isinstance(part, Mapping))
    return content or ""
