"""What the file of an IDF table must hold. pydantic is slow to import, so only a user's own table is checked."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from capwap_plugins._tokens import Tokenizer


class _Unigrams(BaseModel, strict=True):
    images: list[PositiveInt]


class _Ngrams(_Unigrams):
    continuations: list[NonNegativeInt]
    last_words: list[NonNegativeInt]


class _Table(BaseModel, strict=True):
    format_version: Literal[1]
    tokenizer: Tokenizer | None = None
    images: Annotated[int, Field(gt=1, lt=2**53)]
    words: list[str]
    ngrams: Annotated[tuple[_Unigrams, _Ngrams, _Ngrams, _Ngrams], Field(strict=False)]

    @model_validator(mode="after")
    def _the_lists_fit_together(self) -> Self:
        words = length = len(self.words)
        if len(set(self.words)) < words:
            raise ValueError("words")
        for order, ngrams in enumerate(self.ngrams):
            if isinstance(ngrams, _Ngrams):
                _check(f"ngrams/{order}/continuations", ngrams.continuations, length, words)
                length = sum(ngrams.continuations)
                _check(f"ngrams/{order}/last_words", ngrams.last_words, length, words - 1)
            _check(f"ngrams/{order}/images", ngrams.images, length, self.images)
        return self


def _check(place: str, values: list[int], length: int, most: int) -> None:
    if len(values) != length or (values and max(values) > most):
        raise ValueError(place)


def damaged_part(document: Any) -> str | None:
    try:
        _Table.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        return "/".join(map(str, fault["loc"])) or str(fault["ctx"]["error"])
    return None
