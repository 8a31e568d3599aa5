"""A saved report, checked and read back as `Results`."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, StrictFloat, model_validator

from capwap_eval._base.documents import Document, check, with_keys
from capwap_eval._base.ids import ImageId
from capwap_eval._report.statistics import ImageTotals, Pooling, ratio


class _Caption(Document):
    image_id: ImageId
    caption: str


class StoredColumn(Document):
    value: float = 0.0  # set from the report's `scores`
    scale: float
    direction: Literal["higher", "lower", "neither"]
    interval: Annotated[tuple[StrictFloat, StrictFloat], Field(strict=False)] | None
    note: str = ""
    signature: Annotated[
        dict[str, Any], with_keys(metric=str, version=str, options=dict, inputs=dict, image_ids=str, images=int)
    ]
    per_caption: list[float | None]
    evidence: list[list[dict[str, Any]]]
    pooled_by: Literal["ratio", "metric"] = Field(alias="pooling")
    by_image: Annotated[dict[str, list[float]], Field(min_length=1)] | None

    @model_validator(mode="after")
    def _each_image_has_a_row_of_one_width(self) -> Self:
        if self.by_image:
            check(len(self.by_image) == self.images, "by_image")
            width = max(2 if self.pooling else 1, len(self.by_image[min(self.by_image)]))
            for key, row in self.by_image.items():
                check(len(row) == width, "by_image", key)
        return self

    @property
    def images(self) -> int:
        return int(self.signature["images"])

    @property
    def settings(self) -> dict[str, Any]:
        return self.signature

    @property
    def pooling(self) -> Pooling | None:
        return ratio if self.pooled_by == "ratio" else None

    @cached_property
    def totals(self) -> ImageTotals | None:
        if self.by_image is None:
            return None
        keys = sorted(self.by_image)
        return ImageTotals(keys, np.array([self.by_image[key] for key in keys]))


_Read = Annotated[
    dict[str, Any],
    with_keys(input=str, file=str | None, layout=str, columns=dict[str, str], notes=list[str]),
    AfterValidator(lambda read: _Sizes.model_validate(read) and read),
]


class _Sizes(Document):
    images: int | None = None
    captions: int | None = None


class StoredResults(Document):
    inputs: list[_Read] = Field(default_factory=list)  # the first release's reports have none
    scores: Annotated[dict[str, float], Field(min_length=1)]
    coverage: Annotated[dict[str, Any], with_keys(captions=int, images=int, empty_captions=int)]
    records: list[_Caption] = Field(alias="captions")
    columns: dict[str, StoredColumn] = Field(alias="metrics")
    groups: "dict[str, StoredResults]"

    @model_validator(mode="after")
    def _each_score_has_a_whole_column(self) -> Self:
        check(self.scores.keys() <= self.columns.keys(), "metrics")
        self.columns = {key: self.columns[key] for key in self.scores}
        for key, column in self.columns.items():
            column.value = self.scores[key]
            for part in ("per_caption", "evidence"):
                check(len(getattr(column, part)) == len(self.records), "metrics", key, part)
        return self

    @cached_property
    def captions(self) -> list[tuple[ImageId, str]]:
        return [(each.image_id, each.caption) for each in self.records]
