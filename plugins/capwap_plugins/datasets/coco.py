"""Questions on COCO's images."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from capwap_eval import InputError
from capwap_plugins.datasets.records import RecordDataset


def _question(record: Any) -> dict[str, Any]:
    return {name: record[name] for name in ("image_id", "question", "question_id")}


class Vqa(RecordDataset):
    """VQA v2 (Goyal et al. 2017): files of questions and files of annotations, in any order."""

    name = "vqa"
    images = "coco"
    layout = "the questions and the annotations of vqa"

    def parse(self, path: Path, key: str | None, record: Any) -> Iterator[dict[str, Any] | tuple[str, list[Any], Path]]:
        if key == "questions":
            yield _question(record)
        elif key == "annotations":
            yield str(record["question_id"]), list(dict.fromkeys(each["answer"] for each in record["answers"])), path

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
    """A-OKVQA (Schwenk et al. 2022), with its direct answers."""

    name = "aokvqa"
    images = "coco"
    layout = "A-OKVQA's files, such as aokvqa_v1p0_val.json"

    def parse(self, path: Path, key: str | None, record: Any) -> Iterator[dict[str, Any]]:
        yield _question(record) | {"answers": record.get("direct_answers") or []}
