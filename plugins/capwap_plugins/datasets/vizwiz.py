"""Questions that blind people asked about their own photographs."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from capwap_plugins.datasets.records import RecordDataset, named_split

# In names with twelve digits the number is the image's id. Those with eight count from 0 in each split.
_NUMBERED = re.compile(r"VizWiz_\w+_([0-9]{12})\.jpg")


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
            yield {
                "image_id": image_id,
                "question": record["question"],
                "answers": [each["answer"] for each in record.get("answers", ())],
                "question_id": image_id,  # an image has one question
                "split": named_split(path.name, image_id, 1 / 3) or named_split(name, image_id, 1 / 3),
            }

    def questions(self, files: Sequence[Path]) -> Iterator[dict[str, Any]]:
        found = list(super().questions(files))
        ids: dict[str, Any] = dict(each for each in found if isinstance(each, tuple))
        for each in found:
            if isinstance(each, dict):
                yield each | {"image_id": ids.get(each["image_id"], each["image_id"])}
