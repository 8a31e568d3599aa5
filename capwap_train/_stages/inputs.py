"""A recipe's data, read once and checked against its features; and rewards and dev scores over that data."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, cast

from capwap_eval import CapwapWarning, Metric, Reward, load_reader, reward, score
from capwap_eval._base.errors import InputError, counted, errors_about, show, some_of
from capwap_eval._base.ids import ImageId, image_key
from capwap_eval._models.reader.loading import DEFAULT_READER
from capwap_eval._models.reader.protocol import SignedReader
from capwap_eval.toolkit import Loader, load_metrics
from capwap_train._captioner.captioner import Captioner, Prompt
from capwap_train._features.store import Features
from capwap_train._ids import picture_keys
from capwap_train._loop.distributed import Distributed
from capwap_train._loop.task import Evaluation
from capwap_train._recipe.schema import Recipe
from capwap_train._recipe.specs import stored_spec

_ARGUMENTS: dict[str, Literal["qa_pairs", "references", "objects"]] = {
    "questions": "qa_pairs",
    "captions": "references",
}


class Inputs:
    """`used` collects the keys of [data] that are read, "reader" and "judge": all that a stage depends on."""

    def __init__(self, recipe: Recipe, label: str, dist: Distributed) -> None:
        self.recipe, self.label, self.dist = recipe, label, dist
        self.used: set[str] = set()
        self._tables: dict[str, dict[str, Any]] = {}
        self._is_renamed = False  # whether a file's ids have turned out not to be its pictures' names
        with errors_about(label):
            self.loader = Loader(columns=recipe.columns, extract=recipe.extract)
        self.features = Features(self.path("features", "training"))

    def path(self, key: str, user: str) -> Path:
        path: Path | None = getattr(self.recipe.data, key)
        if path is None:
            raise InputError(f"{self.label}: {user} needs data.{key}. Give its path in the [data] table.")
        self.used.add(key)
        return path

    def table(self, key: str, user: str) -> dict[str, Any]:
        """The captions or the questions of each image, all of which have features."""
        return self.table_at(self.path(key, user), key)

    def table_at(self, path: Path, key: str) -> dict[str, Any]:
        if key not in self._tables:
            table = self.loader.load("captions" if key.endswith("captions") else "qa_pairs", path)
            found, missing = self._by_picture(table, path, "dev_" * key.startswith("dev_"))
            if missing:
                raise InputError(
                    f"{path} names {counted(len(missing), 'image')} that {self.features.folder} has no features for: "
                    f"{some_of(list(map(show, missing)))}. "
                    "Add them with `capwap-train features`, or remove them from the file."
                )
            self._tables[key] = found
        return self._tables[key]

    def check_columns(self) -> None:
        """Once the stages have read their files. A stage that is not run may be the one that uses a field."""
        with errors_about(self.label):
            self.loader.check_columns(self.recipe.columns if self.recipe.data.fields else ())

    def _by_picture(
        self, table: Mapping[ImageId, Any], path: Path, prefix: str
    ) -> tuple[dict[str, Any], list[ImageId]]:
        """Also the ids that have no features. The file of captions may be the one that knows the pictures' names."""
        captions: Path | None = getattr(self.recipe.data, f"{prefix}captions")
        guide = captions if captions and (captions == path or captions.exists()) else None
        are_files = self.features.source["kind"] != "bottom-up"
        keys, missing = picture_keys(self.loader, table, self.features, path, guide, are_files)
        self._is_renamed |= any(image_key(image_id) != key for image_id, key in keys.items())
        return {key: table[image_id] for image_id, key in keys.items()}, missing

    def _fields(self, names: Collection[str], prefix: str, user: str) -> Path | dict[str, Any] | None:
        """The file itself where `score` reads it alike, so that an error can name it."""
        path = self.path("fields", user)
        if not self.recipe.columns and not self._is_renamed:
            return path
        return self._by_picture(self.loader.load("fields", path, names), path, prefix)[0] or None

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
        named = (each for metric in metrics for each in (*metric.needs, *metric.needs_any, *metric.optional))
        wanted = {name for each in named for name in each.split("|")}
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
            path = self.path("objects", user)
            tables["objects"], _ = self._by_picture(self.loader.load("objects", path), path, prefix)
        arguments: dict[str, Any] = {
            name: {key: table[key] for key in images if key in table} for name, table in tables.items()
        }
        if "image" in wanted:
            arguments["images"] = self.path("images", user)
            arguments |= {"judge": self.recipe.judge.model or None, "max_requests": self.recipe.judge.max_requests}
            self.used.add("judge")
        if data.fields:
            arguments["fields"] = self._fields(wanted, prefix, user)
        if "train_captions" in wanted:
            arguments["train_captions"] = self.table("captions", user)
        if "reader" in wanted:
            self.used.add("reader")
            name = self.recipe.reader.model  # by name, so that multiple choice has its own default
            arguments |= {"reader": None if name == DEFAULT_READER else name}
            arguments |= {"max_requests": self.recipe.judge.max_requests}
        arguments["extract"] = "none"  # the files have been cut, and a captioner writes nothing but its caption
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
            warnings.filterwarnings("ignore", "A judge was named", CapwapWarning)  # it may be the reward's
            [value] = self.inputs.dist.on_main(lambda: [*score(captions, metrics=self.spec, **self.arguments).values()])
        return value
