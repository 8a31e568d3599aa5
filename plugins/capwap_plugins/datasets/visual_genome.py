"""Questions on Visual Genome's images, about half of which are COCO's too."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from capwap_plugins.datasets.records import RecordDataset, named_split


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
                    "question_id": pair.get("qa_id"),
                    "group": pair.get("type"),
                    "split": {"train": "train", "val": "dev", "test": "test"}.get(record.get("split")),
                }
