"""A blend's formula, and its file."""

import hashlib
import heapq
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from capwap_eval._base.parsing import read_document
from capwap_eval._base.records import write_compressible
from capwap_eval._core.selection import load_metrics
from capwap_eval._inputs.captions import Caption, LetterCache
from capwap_eval._report.statistics import Floats

FORMAT, FORMAT_VERSION = "capwap-blend", 1
MAX_TERMS = 50
MAX_BYTES = 1_000_000
FINGERPRINTS = 32


@dataclass(frozen=True)
class Term:
    metric: str
    weight: float
    low: float
    high: float  # The range that the fit saw. Values outside it are moved to its ends.
    root: bool  # whether the place in the range counts by its square root, which suits a metric with a long tail

    def place(self, values: Floats) -> Floats:
        places = (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)
        return np.sqrt(places) if self.root else places

    def share(self, values: Floats) -> Floats:
        """From 0 at the worst end of the range to the size of the weight at the best."""
        return self.weight * self.place(values) - min(self.weight, 0)


@dataclass(frozen=True)
class Formula:
    terms: Sequence[Term]
    sets: Mapping[str, str]  # for each set of ratings that it was fitted on, the fingerprints of a few of its captions
    versions: Mapping[str, str] = field(default_factory=dict)  # in a file: of each term's metric, at the fit

    def shares(self, values: Floats) -> Floats:
        """From a column for each term's metric to one for its share. A row adds up to between 0 and 1."""
        shares = np.column_stack([term.share(column) for term, column in zip(self.terms, values.T, strict=True)])
        return shares / sum(abs(term.weight) for term in self.terms)

    def fitted_on(self, captions: Sequence[Caption], name: str) -> list[str]:
        """Those of its sets that these ratings are from. A renamed file is known by its captions."""
        own = _fingerprints(captions)
        return [each for each, sample in self.sets.items() if each == name or not own.isdisjoint(sample.split())]

    def save(self, path: Path) -> None:
        terms = ",\n".join(f"  {json.dumps(asdict(term))}" for term in self.terms)
        head = f'"format": "{FORMAT}", "format_version": {FORMAT_VERSION}'
        versions = {term.metric: metric.version for term in self.terms for metric in load_metrics(term.metric).values()}
        head += f',\n"versions": {json.dumps(versions)}'
        write_compressible(
            path, [f'{{{head},\n"terms": [\n{terms}\n],\n"fitted_on": {json.dumps(self.sets, indent=2)}}}\n']
        )


def fingerprint_sample(captions: Sequence[Caption]) -> str:
    return " ".join(heapq.nsmallest(FINGERPRINTS, _fingerprints(captions)))


def _fingerprints(captions: Sequence[Caption]) -> set[str]:
    letters = LetterCache()
    return {hashlib.sha256(f"{each.key} {letters[each.text]}".encode()).hexdigest()[:10] for each in captions}


def load_formula(path: Path) -> Formula:
    from capwap_eval._base.documents import read_versioned
    from capwap_eval._blend.schema import StoredBlend

    document, other = read_document(path, MAX_BYTES), "is not a blend. Give a file that `capwap-bench fit` wrote."
    stored = read_versioned(document, str(path), FORMAT, FORMAT_VERSION, StoredBlend, other, "Fit it again.", MAX_TERMS)
    return Formula([Term(**dict(term)) for term in stored.terms], stored.fitted_on, stored.versions)
