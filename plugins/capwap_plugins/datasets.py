"""The question datasets that `capwap-bench convert` reads."""

import hashlib
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from capwap_eval import InputError, hookimpl
from capwap_eval.toolkit import Dataset, stream_json

# In names with twelve digits the number is the image's id. Those with eight count from 0 in each split.
_NUMBERED = re.compile(r"VizWiz_\w+_([0-9]{12})\.jpg")
_VIZWIZ_TYPES = {"yes/no": "yes_no", "unanswerable": "unanswerable"}


class RecordDataset(Dataset):
    """A dataset whose JSON files are read one record at a time."""

    layout: str  # what to give, for error messages

    def parse(self, path: Path, key: str | None, record: Any) -> Iterable[Any]:
        """The questions of a record that stands under this key."""
        raise NotImplementedError

    def questions(self, files: Sequence[Path]) -> Iterator[Any]:
        """Whatever `parse` finds. A record of another shape, or a file with nothing, is an error."""
        for path in files:
            count = 0
            for number, (key, record) in enumerate(stream_json(path), start=1):
                try:
                    found = list(self.parse(path, key, record))
                except (AttributeError, KeyError, TypeError) as error:
                    fault = f"it has no {error}" if isinstance(error, KeyError) else "it has another shape"
                    under = f" (under {key[:50]!r})" if key else ""
                    raise InputError(f"{path}, record {number:,}{under}: {fault}. Give {self.layout}.") from None
                count += len(found)
                yield from found
            if not count:
                raise InputError(f"{path} has nothing to convert. Give {self.layout}.")


def named_split(name: str, image_id: object, dev_share: float) -> str | None:
    """The split that a file's name says. A validation set is divided, by a hash of the image, into dev and test."""
    words = set(re.findall("[a-z]+", name.lower()))
    if words & {"val", "valid", "validation"}:
        digest = hashlib.sha256(str(image_id).encode()).digest()
        return "dev" if int.from_bytes(digest[:4]) < dev_share * 2**32 else "test"
    return "train" if "train" in words else "test" if words & {"test", "testdev"} else None


def _question(record: Any) -> dict[str, Any]:
    return {name: record[name] for name in ("image_id", "question", "question_id")}


def _answers(records: Iterable[Any]) -> list[Any]:
    """With their repeats, which share one string, since all are held in memory."""
    return [sys.intern(text) if type(text := each["answer"]) is str else text for each in records]


class Vqa(RecordDataset):
    """VQA v2 (Goyal et al. 2017): files of questions and files of annotations, in any order."""

    name = "vqa"
    images = "coco"
    layout = "the questions and the annotations of vqa"

    def parse(self, path: Path, key: str | None, record: Any) -> Iterator[dict[str, Any] | tuple[str, list[Any], Path]]:
        if key == "questions":
            yield _question(record)
        elif key == "annotations":
            yield str(record["question_id"]), _answers(record["answers"]), path

    def questions(self, files: Sequence[Path]) -> Iterator[dict[str, Any]]:
        asked, answers, sources = [], {}, {}
        for found in super().questions(files):
            if isinstance(found, dict):
                asked.append(found)
            else:
                identity, golds, path = found
                answers[identity], sources[identity] = golds, path
        if not answers:
            raise InputError(f"{files[0]} has questions but no answers. Give its annotations file too.")
        if unasked := sources.keys() - {str(each["question_id"]) for each in asked}:
            raise InputError(
                f"{sources[min(unasked)]} answers question {min(unasked)}, which no file asks. "
                "Give its questions file too."
            )
        for each in asked:
            yield each | {"answers": answers.get(str(each["question_id"]), [])}


class OkVqa(Vqa):
    """OK-VQA (Marino et al. 2019), which has VQA's layout."""

    name = "okvqa"
    layout = "the questions and the annotations of okvqa"


class AOkVqa(RecordDataset):
    """A-OKVQA (Schwenk et al. 2022), with its direct answers and its choices."""

    name = "aokvqa"
    images = "coco"
    layout = "A-OKVQA's files, such as aokvqa_v1p0_val.json"

    def parse(self, path: Path, key: str | None, record: Any) -> Iterator[dict[str, Any]]:
        choices = record.get("choices") or []
        right = dict(enumerate(choices)).get(record.get("correct_choice_idx", -1))
        asked = _question(record) | {"answers": record.get("direct_answers") or []}
        yield asked | {"choices": choices, "correct_choice": right}


class Gqa(RecordDataset):
    """GQA (Hudson and Manning 2019). Its test answers are hidden, so half of its validation images serve."""

    name = "gqa"
    images = "visual_genome"
    leaks = "drop"
    layout = "GQA's files, such as val_balanced_questions.json"

    def parse(self, path: Path, key: str | None, record: Any) -> Iterator[dict[str, Any]]:
        image = record["imageId"]
        yield {
            "image_id": int(image) if isinstance(image, str) and image.isdecimal() and len(image) < 20 else image,
            "question": record["question"],
            "answers": [record.get("answer")],
            "question_id": key,
            "group": (record.get("types") or {}).get("semantic"),
            "split": named_split(path.name, image, dev_share=1 / 2),
        }


class Visual7W(RecordDataset):
    """The telling questions of Visual7W (Zhu et al. 2016)."""

    name = "visual7w"
    images = "visual_genome"
    layout = "Visual7W's dataset_v7w_telling.json"

    def parse(self, path: Path, key: str | None, record: Any) -> Iterator[dict[str, Any]]:
        for pair in record["qa_pairs"] if key == "images" else ():
            if pair.get("type") != "which":  # those point at a box
                yield {
                    "image_id": record["image_id"],
                    "question": pair["question"],
                    "answers": [pair["answer"]],
                    "choices": sorted([pair["answer"], *pair.get("multiple_choices", ())], key=str),
                    "correct_choice": pair["answer"] if pair.get("multiple_choices") else None,
                    "question_id": pair.get("qa_id"),
                    "group": pair.get("type"),
                    "split": {"train": "train", "val": "dev", "test": "test"}.get(record.get("split")),
                }


class VizWiz(RecordDataset):
    """VizWiz (Gurari et al. 2018). A captions file (Gurari et al. 2020) among the files lends the images its ids."""

    name = "vizwiz"
    layout = "VizWiz's files, such as val.json"

    def parse(self, path: Path, key: str | None, record: Any) -> Iterator[dict[str, Any] | tuple[str, Any]]:
        if key == "images":
            yield str(record["file_name"]), record["id"]
        elif key is None:
            name = record["image"]
            image_id = int(match[1]) if (match := _NUMBERED.fullmatch(name)) else name
            kind = record.get("answer_type") if record.get("answerable", 1) else "unanswerable"
            yield {
                "image_id": image_id,
                "question": record["question"],
                "answers": _answers(record.get("answers", ())),
                "question_id": image_id,  # an image has one question
                "count_repeats": True,
                "drop_reason": _VIZWIZ_TYPES.get(kind),
                "split": named_split(path.name, image_id, 1 / 3) or named_split(name, image_id, 1 / 3),
            }

    def questions(self, files: Sequence[Path]) -> Iterator[dict[str, Any]]:
        found = list(super().questions(files))
        ids: dict[str, Any] = dict(each for each in found if isinstance(each, tuple))
        for each in found:
            if isinstance(each, dict):
                yield each | {"image_id": ids.get(each["image_id"], each["image_id"])}


@hookimpl
def capwap_datasets() -> list[Dataset]:
    return [Vqa(), Gqa(), Visual7W(), VizWiz(), OkVqa(), AOkVqa()]
