"""What a report is made of, whether it was just measured or was loaded from a file."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from capwap_eval._base.ids import ImageId
from capwap_eval._report.statistics import ImageTotals, Interval, Pooling


class Scaled(Protocol):
    @property
    def scale(self) -> float: ...
    @property
    def direction(self) -> str: ...


class Column(Scaled, Protocol):
    """One metric's results. Lists hold one entry for each caption of the report."""

    @property
    def value(self) -> float: ...
    @property
    def images(self) -> int: ...
    @property
    def interval(self) -> Interval | None: ...
    @property
    def note(self) -> str: ...
    @property
    def settings(self) -> dict[str, Any]: ...  # the part of the signature that needs no hashing
    @property
    def signature(self) -> dict[str, Any]: ...
    @property
    def per_caption(self) -> Sequence[float | None]: ...
    @property
    def evidence(self) -> Sequence[Sequence[Mapping[str, Any]]]: ...
    @property
    def totals(self) -> ImageTotals | None: ...  # None for a set-level metric
    @property
    def pooling(self) -> Pooling | None: ...  # None where it is the metric's own, and the report was loaded without it


class Results(Protocol):
    @property
    def captions(self) -> Sequence[tuple[ImageId, str]]: ...
    @property
    def columns(self) -> Mapping[str, Column]: ...
    @property
    def coverage(self) -> dict[str, Any]: ...
    @property
    def groups(self) -> "Mapping[str, Results]": ...
