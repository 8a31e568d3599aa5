"""Filter a dataset's questions as they are read, and count what becomes of each."""

import functools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import check_outputs
from capwap_eval._base.errors import InputError, chosen_from, plugin_errors, show
from capwap_eval._base.ids import as_image_id, image_key
from capwap_eval._base.json_stream import stream_json
from capwap_eval._base.karpathy import SPLIT_NAMES, SPLITS, Karpathy, load_karpathy
from capwap_eval._base.records import write_records
from capwap_eval._base.text import clean_text, has_words, normalise_answer
from capwap_eval._conversion.own_splits import load_own_splits
from capwap_eval._core.extensions import Dataset
from capwap_eval._core.registry import registry
from capwap_eval._inputs.questions import answer_texts, group_name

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
KEEPABLE = ("yes-no", "digits", "unanswerable", "repeats", "choices")
_REFUSED = {"yes": "yes_no", "no": "yes_no", **dict.fromkeys(("none", "unanswerable", "unsuitable"), "unanswerable")}


def convert(
    name: str,
    files: Sequence[Path],
    *,
    out: Path,
    split: str | None,
    split_file: Sequence[Path] | None,
    visual_genome: Path | None,
    coco_ids: bool,
    keep: Collection[str] = (),
) -> dict[str, Any]:
    """Write a dataset's questions to `out`, and return how many were kept and dropped."""
    datasets = registry.extensions(Dataset)
    dataset = datasets[chosen_from(datasets, name, "dataset")]
    in_coco, in_genome = dataset.images != "other", dataset.images == "visual_genome"
    own_splits = load_own_splits(split_file) if split_file else None
    if not in_coco and ((split_file and not own_splits) or coco_ids):
        raise InputError(f"{name} has no COCO images and keeps its own splits. Leave out --split-file and --coco-ids.")
    if not in_genome and visual_genome:
        raise InputError(f"{name} has no Visual Genome ids. Leave out --visual-genome.")
    if split_file and not split:
        raise InputError("--split-file needs --split, to say which split to write. Add it, or leave out both.")
    if in_coco and split and not split_file:
        raise InputError(f"The splits of {name} follow Karpathy's. Pass --split-file with his dataset_coco.json.")
    if in_genome and ((split and not own_splits) or coco_ids) and not visual_genome:
        raise InputError(f"The images of {name} must be mapped to COCO's. Pass --visual-genome with image_data.json.")
    check_outputs({"--out": out}, [("input", path) for path in (*files, *(split_file or ()), visual_genome)])
    split = split and SPLIT_NAMES[split]
    karpathy = load_karpathy(split_file, split) if split and split_file and not own_splits else None
    id_map = _load_coco_ids(visual_genome) if visual_genome else {}
    also = {each.replace("-", "_") for each in (KEEPABLE if "all" in keep else keep)}
    conversion = Conversion(dataset, files, split, karpathy, id_map, coco_ids, also, own_splits)
    write_records(out, conversion.questions())
    return conversion.counts()


@dataclass
class Conversion:
    dataset: Dataset
    files: Sequence[Path]
    split: str | None
    karpathy: Karpathy | None
    coco_ids: Mapping[str, int | None]  # by Visual Genome id
    writes_coco_ids: bool
    keep: Collection[str]  # what the paper drops and this run does not
    own_splits: Mapping[str, str] | None = None  # by the dataset's own image id, in the place of all other rules
    dropped: Counter[str] = field(default_factory=Counter)
    kept: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each split, or for "all", the number of questions on each image."""

    def questions(self) -> Iterator[dict[str, Any]]:
        seen, written = set(), 0
        for record, question in self._records():
            identity = record.get("question_id")
            reason = "repeated" if identity in seen else self._reason_to_drop(record, question)
            if identity is not None:
                seen.add(identity)
            if reason:
                self.dropped[reason] += 1
            else:
                written += 1
                yield record
        if not written:
            reasons = "; ".join(f"{REASONS[reason].lower()}: {count:,}" for reason, count in self.dropped.items())
            raise InputError(
                f"No question of {self._names} is left ({reasons or 'there is none'}). "
                f"Check that these are the files of {self.dataset.name}, with answers, and of the split that you want."
            )

    def counts(self) -> dict[str, Any]:
        kept = {name: self.kept[name] for name in (SPLITS if self.split else ["all"])}
        written = kept[self.split or "all"].total()
        return {
            "dataset": self.dataset.name,
            "split": self.split or "all",
            "read": written + self.dropped.total(),
            "written": written,
            "splits": {name: {"images": len(images), "questions": images.total()} for name, images in kept.items()},
            "dropped": {reason: self.dropped[reason] for reason in REASONS},
        }

    @property
    def _names(self) -> str:
        return ", ".join(map(str, self.files))

    def _reason_to_drop(self, record: dict[str, Any], question: Mapping[str, Any]) -> str | None:
        """None for a question that is written. It also filters the answers, and maps the image id."""
        passed, fault = usable_answers(record["answers"], bool(question.get("count_repeats")), self.keep)
        if "repeats" not in self.keep:
            record["answers"] = passed
        marked, own_split = question.get("drop_reason"), question.get("split")
        fault = marked if marked and marked not in self.keep else fault
        if fault or not has_words(record["question"]):
            return fault or "no_words"
        key = image_key(record["image_id"])
        coco_id = key if self.dataset.images == "coco" else self.coco_ids.get(key)
        split = _split_of(self.dataset, own_split, coco_id, self.karpathy) if self.split else "all"
        split = self.own_splits.get(key, "not_in_split_file") if self.own_splits else split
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

    def _records(self) -> Iterator[tuple[dict[str, Any], Mapping[str, Any]]]:
        """Each record to write, with the question as the dataset gave it."""
        with plugin_errors(f"The dataset {self.dataset.name!r} failed on {self._names}"):
            for number, question in enumerate(self.dataset.questions(self.files), start=1):
                yield self._cleaned(question, number), question

    def _cleaned(self, question: Mapping[str, Any], number: int) -> dict[str, Any]:
        if question.get("split") not in (*SPLITS, None):
            raise ValueError(f"it gave the split {show(question['split'])}, which is not train, dev or test")
        if question.get("drop_reason") not in (*REASONS, None):
            raise ValueError(
                f"it gave the drop_reason {show(question['drop_reason'])}, not one of {', '.join(REASONS)}"
            )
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
            if "choices" in self.keep and question.get("correct_choice") is not None:
                record["choices"] = answer_texts(question["choices"])
                [record["correct_choice"]] = answer_texts([question["correct_choice"]])
        except InputError as error:
            place = f"number {number:,}" if identity is None else show(identity)
            raise InputError(f"{self._names}, question {place}: {error}") from None
        return {name: value for name, value in record.items() if value is not None}


def usable_answers(
    answers: Sequence[str], count_repeats: bool = False, keep: Collection[str] = ()
) -> tuple[list[str], str | None]:
    """The distinct answers that pass, commonest first; and unless they are most, the commonest fault of the rest.

    As in the paper, each of VizWiz's ten answers has a vote, and elsewhere each distinct answer has one.
    """
    distinct: dict[str, str] = {}
    for answer in answers:
        distinct.setdefault(answer.casefold(), answer)
    faults = {answer: None if (fault := _fault(answer)) in keep else fault for answer in set(answers)}
    by_count = (distinct[each] for each, _ in Counter(map(str.casefold, answers)).most_common())
    passed = [answer for answer in by_count if faults[answer] is None]
    votes = [faults[each] for each in (answers if count_repeats else distinct.values())]
    if 2 * votes.count(None) > len(votes):
        return passed, None
    return passed, Counter(filter(None, votes)).most_common(1)[0][0] if votes else "no_answer"


@functools.lru_cache(maxsize=2**16)
def _fault(answer: str) -> str | None:
    words = " ".join(normalise_answer(answer))
    if any(map(str.isdigit, answer)):
        return "digits"
    return _REFUSED.get(words) if has_words(words) else "no_words"


def _load_coco_ids(path: Path) -> dict[str, int | None]:
    """From Visual Genome's image_data.json: each image's COCO id, or None."""
    found = {}
    for number, (_, image) in enumerate(stream_json(path), start=1):
        try:
            own, coco = image["image_id"] if "image_id" in image else image["id"], image["coco_id"]
            found[image_key(as_image_id(own))] = None if coco is None else int(image_key(as_image_id(coco)))
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{path}, image {number}: it needs an image_id and a coco_id. Give Visual Genome's image_data.json."
            ) from None
    if not any(found.values()):
        raise InputError(f"{path} gives no image a COCO id. Give Visual Genome's image_data.json.")
    return found


def _split_of(dataset: Dataset, own: str | None, coco_id: object, karpathy: Karpathy | None) -> str | None:
    """A split, a reason to drop the question, or None where nothing says."""
    if karpathy is None or coco_id is None:
        return own
    theirs = karpathy.listed.get(str(coco_id), karpathy.rest)
    if theirs is None:
        return "not_in_split_file"
    if dataset.images == "visual_genome" and dataset.leaks == "drop":
        return own and ("leak" if (own == "train") != (theirs == "train") else theirs)
    return theirs
