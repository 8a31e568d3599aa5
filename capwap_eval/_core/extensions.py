"""What a plugin can ship besides metrics: attacks, question datasets, and resources that `setup` installs."""

import random
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from capwap_eval._base.disk import cache_folder
from capwap_eval._base.errors import PluginError, SetupError, show
from capwap_eval._core.contract import Corpus
from capwap_eval._inputs.examples import Example


class Attack:
    """The base class of an attack: a way to cheat that a policy might find, which `audit` tries on rewards.

    >>> class Praise(Attack):
    ...     name = "praise"
    ...     def forge(self, example, chance):
    ...         return f"{example.caption} It is {chance.choice(['lovely', 'superb'])}."
    >>> audit("length", captions={1: "A dog sleeps."}, attacks=Praise())["length"]["praise"]["attack_wins"]
    1.0
    """

    name: str = ""

    def prepare(self, corpus: Corpus, honest: Sequence[Example]) -> None:
        """Learn what a policy could, from the training questions of the `corpus` and every `honest` caption.

        Raise `InputError` if something that the attack needs is missing.
        """

    def forge(self, example: Example, chance: random.Random) -> str | None:
        """Return a caption that cheats in place of the honest `example`, or None where the attack does not apply.

        `chance` is a random generator that is seeded by the honest caption.
        """
        raise NotImplementedError

    def search(self, example: Example, chance: random.Random, reward: Callable[[list[str]], list[float]]) -> str | None:
        """Define this in place of `forge` to try captions on the `reward` under test, which takes a list of them.

        Such an attack is slow, and runs only where it is named. `example` and `chance` are as in `forge`.
        """
        raise NotImplementedError


def searches(attack: Attack) -> bool:
    return type(attack).search is not Attack.search


def check_attack(attack: Any) -> None:
    if not isinstance(attack, Attack) or not isinstance(attack.name, str) or not attack.name.isidentifier():
        raise PluginError(f"{show(attack)} must be an Attack object, named with letters, digits and underscores")
    if type(attack).forge is Attack.forge and not searches(attack):
        raise PluginError(f"The attack {attack.name!r} must define forge(example, chance)")


class Dataset:
    """The base class of a question dataset, which a plugin returns from its hook `capwap_datasets`.

    It only reads the dataset's own files. `capwap-bench convert` filters the answers and applies the splits.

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

        Where they are known, add `question_id`, `group` and a `split` of "train", "dev" or "test". A
        `drop_reason` rules a question out, and with `count_repeats` each of its answers has a vote, repeated or not.
        A multiple-choice question also has its `choices`, and the text of the `correct_choice`.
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


class Resource:
    """The base class of what `capwap-bench setup` installs, which a plugin returns from its hook `capwap_resources`.

    The first line of a subclass's docstring describes it to users.

    >>> class Colours(Resource):
    ...     name = "colours"
    ...     def install(self, draft):
    ...         (draft / "colours.txt").write_text("red green blue")
    >>> Colours().folder.name
    'colours-1'
    """

    name: str = ""
    version: str = "1"

    @property
    def folder(self) -> Path:
        """Its place in the cache. The folder exists only once `install` has finished."""
        return cache_folder() / "resources" / f"{self.name}-{self.version}"

    def find(self) -> Path:
        """Return where it is, or raise a SetupError that says what to run. It downloads nothing."""
        if not self.folder.is_dir():
            raise SetupError(f"{self.name} {self.version} is not installed. Run `capwap-bench setup {self.name}`.")
        return self.folder

    def install(self, draft: Path) -> None:
        """Fill the empty folder `draft`, which then becomes `folder`, or raise a `SetupError`."""
        raise NotImplementedError


def check_resource(resource: object) -> None:
    if not isinstance(resource, Resource) or not resource.name.isidentifier():
        raise PluginError(f"{show(resource)} must be a Resource, named with letters, digits and underscores")


def set_up(resource: Resource) -> Path:
    """Return where a `resource` is. If it is missing, install it, whole or not at all, while other processes wait.

    It is for a small resource, which a metric's `prepare` may fetch unasked.

    >>> class Shapes(Resource):
    ...     name = "shapes"
    ...     def find(self):
    ...         return Path("installed")
    >>> set_up(Shapes()).name
    'installed'
    """
    from filelock import FileLock

    with suppress(SetupError):
        return resource.find()
    folder = resource.folder
    draft = folder.with_name(f".{folder.name}.draft")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            try:
                return resource.find()
            except SetupError:
                shutil.rmtree(draft, ignore_errors=True)  # left by a run that was killed
            try:
                draft.mkdir()
                resource.install(draft)
                shutil.rmtree(folder, ignore_errors=True)  # a damaged copy
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise SetupError(
            f"Cannot write {folder}: {error.strerror or error}. Free some space, or set CAPWAP_CACHE to another folder."
        ) from error
    return resource.find()
