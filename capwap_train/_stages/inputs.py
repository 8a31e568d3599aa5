"""A recipe's data, read once and checked against its features; and rewards and dev scores over that data."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, cast

from capwap_eval import CapwapWarning, Metric, Reward, load_reader, reward, score
from capwap_eval._base.errors import InputError, counted, errors_about, show, some_of
from capwap_eval._base.ids import ImageId, image_key
from capwap_eval._models.reader.protocol import SignedReader
from capwap_eval.toolkit import load_annotations, load_metrics
from capwap_train._captioner.captioner import Captioner, Prompt
from capwap_train._features.store import Features
from capwap_train._loop.distributed import Distributed
from capwap_train._loop.task import Evaluation
from capwap_train._recipe.schema import Recipe
from capwap_train._recipe.specs import stored_spec

_ARGUMENTS: dict[str, Literal["qa_pairs", "references", "objects"]] = {
    "questions": "qa_pairs",
    "captions": "references",
}


class Inputs:
    """`used` collects the keys of [data] that are read, and "reader", since a stage's result depends on those alone."""

    def __init__(self, recipe: Recipe, label: str, dist: Distributed) -> None:
        self.recipe, self.label, self.dist = recipe, label, dist
        self.used: set[str] = set()
        self._tables: dict[str, dict[str, Any]] = {}
        self.features = Features(self.path("features", "training"))

    def path(self, key: str, user: str) -> Path:
        path: Path | None = getattr(self.recipe.data, key)
        if path is None:
            raise InputError(f"{self.label}: {user} needs data.{key}. Give its path in the [data] table.")
        self.used.add(key)
        return path

    def table(self, key: str, user: str) -> dict[str, Any]:
        """The captions or the questions of each image, all of which have features."""
        path = self.path(key, user)
        if key not in self._tables:
            table = load_annotations(_ARGUMENTS[key.removeprefix("dev_")], path)
            ids = {image_key(image_id): image_id for image_id in table}
            if missing := [show(image_id) for image, image_id in ids.items() if image not in self.features]:
                raise InputError(
                    f"{path} names {counted(len(missing), 'image')} that {self.features.folder} has no features for: "
                    f"{some_of(missing)}. Add them with `capwap-train features`, or remove them from the file."
                )
            self._tables[key] = _by_key(table)
        return self._tables[key]

    @property
    def reader(self) -> SignedReader:
        self.used.add("reader")
        settings = self.recipe.reader
        reader = load_reader(settings.model, device=self.dist.device_name, precision=settings.precision)
        return cast(SignedReader, reader)

    def prompts(self, keys: Iterable[str]) -> list[Prompt]:
        return [Prompt(self.features[key]) for key in keys]

    def scoring(self, metrics: Collection[Metric], prefix: str, user: str) -> tuple[list[str], dict[str, Any]]:
        """The training images or the "dev_" ones that these metrics can score, and the arguments to score them with."""
        data = self.recipe.data
        wanted = {name for metric in metrics for each in (*metric.needs, *metric.optional) for name in each.split("|")}
        given = [key for key in _ARGUMENTS if getattr(data, prefix + key)]
        available = {_ARGUMENTS[key] for key in given} | ({"objects"} if data.objects else set())
        # A need such as "objects|references" is met by the first that is available. If none is, the last is asked for.
        choices = (need.split("|") for metric in metrics for need in metric.needs)
        needs = {next((name for name in names if name in available), names[-1]) for names in choices}
        needed = [key for key, argument in _ARGUMENTS.items() if argument in needs] or given[:1] or ["captions"]
        first, *others = (self.table(prefix + key, user) for key in needed)
        images = sorted(key for key in first if all(key in table for table in others))
        if not images:
            raise InputError(f"{self.label}: {user} needs images with both questions and captions, and there are none.")
        tables = {_ARGUMENTS[key]: self.table(prefix + key, user) for key in given if _ARGUMENTS[key] in wanted}
        if "objects" in needs or ("objects" in wanted and data.objects):
            tables["objects"] = _by_key(load_annotations("objects", self.path("objects", user)))
        arguments: dict[str, Any] = {
            name: {key: table[key] for key in images if key in table} for name, table in tables.items()
        }
        if "image" in wanted:
            arguments["images"] = self.path("images", user)
        if data.fields:
            arguments["fields"] = self.path("fields", user)
        if "train_captions" in wanted:
            arguments["train_captions"] = self.table("captions", user)
        if "reader" in wanted:
            arguments["reader"] = self.reader
        return images, arguments | {"device": self.dist.device_name, "precision": self.recipe.reader.precision}

    def reward(self, weights: Mapping[str, float], key: str) -> tuple[list[str], Reward]:
        """The reward, and the training images that it covers."""
        with errors_about(f"{self.label}: {key}"):
            metrics = load_metrics(list(weights))
        images, arguments = self.scoring(metrics.values(), "", key)
        with errors_about(f"{self.label}: {key}"):
            made = reward(weights, **arguments)
            made.check_images(images)
        return images, made


class DevScore:
    """Captions the dev images and scores them with one metric."""

    def __init__(self, inputs: Inputs, name: str, key: str) -> None:
        self.inputs, self.spec, self.name = inputs, name, stored_spec(name)
        with errors_about(f"{inputs.label}: {key}"):
            metrics = list(load_metrics(name).values())
        if len(metrics) != 1 or metrics[0].direction == "neither":
            raise InputError(
                f"{inputs.label}: {key} is {show(self.name)}. Name one metric that is better high or better low."
            )
        self.sign = 1 if metrics[0].direction == "higher" else -1
        self.images, self.arguments = inputs.scoring(metrics, "dev_", key)
        with errors_about(f"{inputs.label}: {key}"):
            self._score(dict.fromkeys(self.images, "a photograph"))  # a fault shows now, not after hours of training

    def __call__(self, captioner: Captioner) -> Evaluation:
        dist = self.inputs.dist
        texts = dist.gather(list(captioner.write(self.inputs.prompts(dist.shard(self.images)))))
        captions = dict(zip(self.images, texts, strict=True))
        value = self._score(captions)
        samples = [{"image_id": key, "caption": text} for key, text in captions.items()]
        return Evaluation(self.name, value, self.sign * value, samples)

    def _score(self, captions: Mapping[str, str]) -> float:
        with warnings.catch_warnings():  # a captioner that writes one sentence, or a reference, is no mix-up of files
            warnings.filterwarnings("ignore", "captions: (all|most) ", CapwapWarning)
            [value] = self.inputs.dist.on_main(lambda: [*score(captions, metrics=self.spec, **self.arguments).values()])
        return value


def _by_key(table: Mapping[ImageId, Any]) -> dict[str, Any]:
    return {image_key(image_id): value for image_id, value in table.items()}
