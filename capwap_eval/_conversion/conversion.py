"""Filter a dataset's questions as they are read, and count what becomes of each."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import CLEAR_ERRORS, InputError, PluginError, describe, show
from capwap_eval._base.ids import as_image_id, image_key
from capwap_eval._base.karpathy import SPLITS, Karpathy
from capwap_eval._base.text import clean_text, has_words
from capwap_eval._conversion.answers import usable_answers
from capwap_eval._conversion.splits import split_of
from capwap_eval._core.dataset import Dataset
from capwap_eval._inputs.annotations import answer_texts, group_name

REASONS = {
    "yes_no": "Answered yes or no",
    "digits": "Answered with digits",
    "unanswerable": "Answered none, unanswerable or unsuitable",
    "no_words": "Only articles or punctuation",
    "no_answer": "No answer is given",
    "repeated": "Its id came before",
    "leak": "The image would leak between training and testing",
    "not_in_split_file": "The split file lacks the image",
    "not_in_coco": "The image is not in COCO",
    "other_split": "In another split",
}


@dataclass
class Conversion:
    dataset: Dataset
    files: Sequence[Path]
    split: str | None
    karpathy: Karpathy | None
    coco_ids: Mapping[str, int | None]
    """By Visual Genome id."""
    writes_coco_ids: bool
    dropped: Counter[str] = field(default_factory=Counter)
    kept: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each split, or for "all", the number of questions on each image."""

    def lines(self) -> Iterator[str]:
        seen, written = set(), 0
        for record, own_split in self._records():
            identity = record.get("question_id")
            reason = "repeated" if identity in seen else self._sorted_out(record, own_split)
            if identity is not None:
                seen.add(identity)
            if reason:
                self.dropped[reason] += 1
            else:
                written += 1
                yield json.dumps(record) + "\n"
        if not written:
            reasons = "; ".join(f"{REASONS[reason].lower()}: {count:,}" for reason, count in self.dropped.items())
            raise InputError(
                f"No question of {self._names} is left ({reasons or 'there is none'}). "
                f"Check that these are the files of {self.dataset.name}, with answers, and of the split that you want."
            )

    @property
    def _names(self) -> str:
        return ", ".join(map(str, self.files))

    def _sorted_out(self, record: dict[str, Any], own_split: str | None) -> str | None:
        """The reason to drop it, if there is one."""
        record["answers"], fault = usable_answers(record["answers"])
        if fault or not has_words(record["question"]):
            return fault or "no_words"
        key = image_key(record["image_id"])
        coco_id = key if self.dataset.images == "coco" else self.coco_ids.get(key)
        split = split_of(self.dataset, own_split, coco_id, self.karpathy) if self.split else "all"
        if split is None:
            raise InputError(
                f"Nothing in {self._names} says which split image {show(record['image_id'])} is in. "
                "Keep the files' original names, with train or val in them; or leave out --split."
            )
        if split in REASONS:
            return split
        if self.writes_coco_ids and self.dataset.images != "coco":
            if coco_id is None:
                return "not_in_coco"
            record["image_id"] = coco_id
        self.kept[split][image_key(record["image_id"])] += 1
        return None if split == (self.split or "all") else "other_split"

    def _records(self) -> Iterator[tuple[dict[str, Any], str | None]]:
        try:
            for number, question in enumerate(self.dataset.questions(self.files), start=1):
                yield self._cleaned(question, number), question.get("split")
        except CLEAR_ERRORS:
            raise
        except Exception as error:
            raise PluginError(
                f"The dataset {self.dataset.name!r} failed on {self._names}: {describe(error)}"
            ) from error

    def _cleaned(self, question: Mapping[str, Any], number: int) -> dict[str, Any]:
        if question.get("split") not in (*SPLITS, None):
            raise ValueError(f"it gave the split {show(question['split'])}, which is not train, dev or test")
        identity = question.get("question_id")
        try:
            clean_text(question["question"], "question")  # checked, but kept as the dataset wrote it
            record = {
                "image_id": as_image_id(question["image_id"]),
                "question": question["question"],
                "answers": answer_texts(question["answers"]),
                "question_id": None if identity is None else as_image_id(identity),
                "group": group_name(question.get("group")),
            }
        except InputError as error:
            place = f"number {number:,}" if identity is None else show(identity)
            raise InputError(f"{self._names}, question {place}: {error}") from None
        return {name: value for name, value in record.items() if value is not None}
