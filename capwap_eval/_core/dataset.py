"""The contract of a question dataset, which `capwap-bench convert` turns into a question file."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from capwap_eval._base.errors import PluginError, show


class Dataset:
    """The base class of a question dataset, which a plugin returns from its hook `capwap_datasets`.

    It only reads the dataset's own files. `capwap-bench convert` filters the answers and applies the splits.

    Example:
        >>> class Quiz(Dataset):
        ...     name = "quiz"
        ...     def questions(self, files):
        ...         for path in files:
        ...             for _, row in stream_json(path):
        ...                 yield {"image_id": row["photo"], "question": row["q"], "answers": [row["a"]]}
        >>> write_atomically(Path("quiz.json"), ['[{"photo": 1, "q": "What is red?", "a": "sofa"}]'])
        >>> list(Quiz().questions([Path("quiz.json")]))
        [{'image_id': 1, 'question': 'What is red?', 'answers': ['sofa']}]
    """

    name: str = ""
    images: Literal["coco", "visual_genome", "other"] = "other"
    """Whose ids its images have. COCO's images follow the Karpathy splits; others keep the dataset's own."""
    leaks: Literal["move", "drop"] = "move"
    """For a Visual Genome image that is for training here and held out by Karpathy, or the reverse."""

    def questions(self, files: Sequence[Path]) -> Iterable[Mapping[str, Any]]:
        """Yield each `image_id`, `question` and `answers` in the `files`; raise `InputError` for a wrong file.

        Where they are known, add `question_id`, `group` and a `split` of "train", "dev" or "test".
        """
        raise NotImplementedError


def check_dataset(dataset: Any) -> None:
    if not isinstance(dataset, Dataset) or not isinstance(dataset.name, str) or not dataset.name:
        raise PluginError(f"{show(dataset)} must be a Dataset object with a name")
    if type(dataset).questions is Dataset.questions:
        raise PluginError(f"The dataset {dataset.name!r} must define questions(files)")
    if dataset.images not in ("coco", "visual_genome", "other") or dataset.leaks not in ("move", "drop"):
        raise PluginError(
            f"The dataset {dataset.name!r} must set images to 'coco', 'visual_genome' or 'other', "
            "and leaks to 'move' or 'drop'"
        )
