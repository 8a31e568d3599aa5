"""What a blend's file must hold."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, model_validator

from capwap_eval._base.documents import Document, check


class _Term(Document):
    metric: str
    weight: Annotated[float, Field(gt=-1e100, lt=1e100)]
    low: float
    high: float
    root: bool

    @model_validator(mode="after")
    def _the_range_is_not_empty(self) -> Self:
        check(0 < self.high - self.low < math.inf, "high")
        return self


class StoredBlend(Document):
    terms: list[_Term]
    fitted_on: dict[str, str]
    versions: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _the_terms_are_usable(self, info: ValidationInfo) -> Self:
        max_terms: Any = info.context
        check(len(self.terms) <= max_terms and any(term.weight for term in self.terms), "terms")
        return self
