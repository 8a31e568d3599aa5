"""The bodies that the server takes. No part of one is ever read as a path."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from capwap_eval._inputs.examples import STANDARD_INPUTS
from capwap_eval.adapters._samples import Rewarded, Sample

MOST_CAPTIONS = 4096
PROMPT_END = 40  # characters. A query has more placeholders for its picture than its prompt, so only their ends match.

Texts = Annotated[list[str], Field(max_length=MOST_CAPTIONS)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    def columns(self) -> dict[str, list[Any]]:
        """The first holds the texts."""
        raise NotImplementedError

    def samples(self) -> list[Sample]:
        (_, texts), *others = self.columns().items()
        return [Sample(text, {name: cells[row] for name, cells in others}) for row, text in enumerate(texts)]

    def reply(self, rewards: list[float], parts: dict[str, list[float]]) -> dict[str, Any]:
        return {"rewards": rewards, "parts": parts}

    def answered(self, found: list[Rewarded]) -> dict[str, Any]:
        parts = {key: [each.parts[key] for each in found] for key in (found[0].parts if found else ())}
        return self.reply([each.total for each in found], parts)


def _check_lengths(**lists: list[Any] | None) -> None:
    (first, texts), *others = ((name, cells) for name, cells in lists.items() if cells is not None)
    for name, cells in others:
        if len(cells) != len(texts):
            raise ValueError(f"{first} has {len(texts)} entries and {name} has {len(cells)}. Give one for each")


class Captions(Body):
    captions: Texts
    image_ids: list[int | str] | None = None
    qa_pairs: list[list[dict[str, JsonValue]] | None] | None = None
    references: list[list[str] | None] | None = None
    objects: list[list[str] | None] | None = None
    fields: dict[str, list[JsonValue]] = {}

    @model_validator(mode="after")
    def _lines_up(self) -> Self:
        for name in self.fields.keys() & {*STANDARD_INPUTS, *type(self).model_fields, "images"}:
            raise ValueError(f"{name} is not a field. A picture is named by image_ids, among the server's --images")
        _check_lengths(**self.columns())
        return self

    def columns(self) -> dict[str, list[Any]]:
        given = {name: cells for name, cells in self if isinstance(cells, list)}
        return {"image_id" if name == "image_ids" else name: cells for name, cells in given.items()} | self.fields


class Queries(Body):
    """OpenRLHF's."""

    model_config = ConfigDict(extra="ignore")

    query: Texts
    prompts: Texts | None = None
    labels: list[int | str | None] | None = None

    @model_validator(mode="after")
    def _lines_up(self) -> Self:
        _check_lengths(query=self.query, prompts=self.prompts, labels=self.labels)
        return self

    def columns(self) -> dict[str, list[Any]]:
        ids = {"image_id": [None if each == "" else each for each in self.labels]} if self.labels else {}
        return {"query": list(map(_response, self.query, self.prompts or [""] * len(self.query))), **ids}

    def reply(self, rewards: list[float], parts: dict[str, list[float]]) -> dict[str, Any]:
        return {"rewards": rewards, "scores": rewards, "extra_logs": parts}


def _response(query: str, prompt: str) -> str:
    """Where the prompt is not found, `extract` knows the marks of the usual templates."""
    if query.startswith(prompt):
        return query.removeprefix(prompt)
    _, found, response = query.partition(prompt[-PROMPT_END:])
    return response if found else query
