"""The keys of a recipe and the values that they may take. recipes/paper.toml explains each, and gives its default."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, ValidationError, model_validator

from capwap_eval._base.errors import InputError, did_you_mean, show
from capwap_eval._base.specs import shown_spec
from capwap_train._features.store import MAX_REGIONS
from capwap_train._recipe.specs import SPEC_KEYS, stored_spec

MAX_CAPTION_TOKENS = 128

Count = Annotated[int, Field(ge=1, le=10**9)]
BatchSize = Annotated[int, Field(ge=1, le=65_536)]
Beams = Annotated[int, Field(ge=1, le=256)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Spec = Annotated[str, PlainSerializer(stored_spec)]
Weights = dict[Spec, float]
StageName = Literal["mle", "conditional", "syn", "matching", "distil", "adversarial", "rl"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Data(Section):
    features: Path | None = None
    captions: Path | None = None
    dev_captions: Path | None = None
    questions: Path | None = None
    dev_questions: Path | None = None
    text: Path | None = None
    objects: Path | None = None
    images: Path | None = None
    fields: Path | None = None


class Words(Section):
    pieces: str
    min_count: Annotated[int, Field(ge=0)]
    questions: list[Path]


class Model(Section):
    architecture: Literal["transformer", "up-down", "att2in"] = "transformer"
    layers: Annotated[int, Field(ge=1, le=96)]
    width: Annotated[int, Field(ge=1, le=8192)]
    heads: Count
    feed_forward: Annotated[int, Field(ge=1, le=32_768)]
    regions: Annotated[int, Field(ge=1, le=MAX_REGIONS)]
    dropout: Annotated[float, Field(ge=0, lt=1)]

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if self.architecture == "transformer" and self.width % self.heads:
            raise ValueError(f"the width {self.width} is not a multiple of the {self.heads} heads. Change one")
        return self


class Decoding(Section):
    beams: Beams
    length_penalty: Annotated[float, Field(ge=0, le=10)]
    max_length: Annotated[int, Field(ge=1, le=MAX_CAPTION_TOKENS)]


class Reading(Section):
    model: str
    precision: Literal["fp32", "fast", "bf16", "fp16"]


class Judging(Section):
    model: str = ""
    max_requests: Annotated[int, Field(ge=0)] | None = None


class Training(Section):
    steps: Count
    batch_size: BatchSize
    learning_rate: Annotated[float, Field(gt=0)]
    warmup: Share
    schedule: Literal["linear", "constant"] = "linear"
    weight_decay: Weight
    clip_norm: Weight
    log_every: Count
    save_every: Count
    evaluate_every: Count


class Likelihood(Training):
    select: Spec
    captions_per_image: BatchSize
    label_smoothing: Share


class Conditional(Training):
    from_scratch: bool
    generator: str
    prompt: str
    sentences: Count
    span_share: Share
    text_share: Share

    @model_validator(mode="after")
    def _prompt_has_its_blanks(self) -> Self:
        if "{answer}" not in self.prompt or "{text}" not in self.prompt:
            raise ValueError("the prompt lacks {answer} or {text}. Give both")
        return self


class Synthetic(Likelihood):
    conditional: Path | None = None
    filter: Weights
    threshold: float
    force_answer: bool
    beams: Beams
    keep: Beams
    generic_share: Share = 0.0


class Rewarded(Training):
    reward: Weights
    matching_weight: Weight = 0.0


class Distil(Likelihood, Rewarded):
    beams: Beams
    keep: Beams

    @model_validator(mode="after")
    def _there_is_a_choice(self) -> Self:
        if self.keep >= self.beams:
            raise ValueError("every beam would be kept, whatever its reward. Raise beams, or lower keep")
        return self


class Reinforce(Rewarded):
    select: Spec
    rollouts: Literal["beams", "samples"]
    candidates: Beams
    temperature: Annotated[float, Field(ge=0.01)]
    keep: Beams
    baseline: Literal["self-critical", "mean"]
    supervised_weight: Weight
    supervised_batch_size: BatchSize
    synthetic_share: Share = 0.0
    synthetic: Path | None = None
    kl_weight: Weight

    @model_validator(mode="after")
    def _there_is_something_to_compare(self) -> Self:
        if self.candidates == 1 and (self.rollouts == "beams" or self.baseline == "mean"):
            raise ValueError("a single candidate would be its own baseline. Raise candidates")
        return self


class Matching(Training):
    batch_size: Annotated[int, Field(ge=2, le=8192)]  # every pair of a batch is scored
    sharpness: Annotated[float, Field(gt=0, le=100)]
    dropout: Annotated[float, Field(ge=0, lt=1)]
    swapped_weight: Weight


class Match(Section):
    """What a checkpoint must know of its matcher."""

    level: Literal["match"]
    sharpness: Annotated[float, Field(gt=0, le=100)]


class Discrimination(Section):
    """What a checkpoint must know of its discriminator."""

    level: Literal["word", "sentence"]
    gamma: Annotated[float, Field(gt=0, le=1)]
    relative: bool  # whether a word's reward is counted from what the word would get with no image


class Adversarial(Training):
    select: Spec
    level: Literal["word", "sentence"]
    gamma: Annotated[float, Field(gt=0, le=1)]
    constant_term: bool
    conditional_term: bool
    mismatched_weight: Weight
    supervised_weight: Weight
    rl_weight: Weight
    captions_per_image: Beams
    discriminator_learning_rate: Annotated[float, Field(gt=0)]
    discriminator_start: Literal["captioner", "fresh"] = "captioner"

    @model_validator(mode="after")
    def _the_terms_suit_the_level(self) -> Self:
        if self.level == "sentence" and (self.constant_term or self.conditional_term):
            raise ValueError('the level "sentence" has no constant_term or conditional_term. Set both to false')
        return self

    @property
    def discrimination(self) -> Discrimination:
        relative = self.level == "word" and self.mismatched_weight > 0
        return Discrimination(level=self.level, gamma=self.gamma, relative=relative)


class Recipe(Section):
    out: Path | None = None
    start: Path | None = None
    stages: Annotated[list[StageName], Field(min_length=1)]
    seed: Annotated[int, Field(ge=0, lt=2**63)]
    device: Literal["auto", "cpu"]
    precision: Literal["auto", "fp32", "bf16", "fp16"]
    extract: str = "auto"
    columns: dict[str, str] = {}
    data: Data
    vocabulary: Words
    model: Model
    decoding: Decoding
    reader: Reading
    judge: Judging = Judging()
    mle: Likelihood
    conditional: Conditional
    syn: Synthetic
    matching: Matching
    distil: Distil
    adversarial: Adversarial
    rl: Reinforce


Settings = TypeVar("Settings", bound=Section)


def validated(kind: type[Settings], values: Any, only_given: bool = False) -> Settings:
    """With `only_given`, the caller looks for faults in part of a recipe, and a missing key is none."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = [fault for fault in error.errors() if not only_given or fault["type"] != "missing"]
    if not faults:
        return kind.model_construct()
    fault = min(faults, key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(map(str, fault["loc"])).partition("=")[0]  # a weight's key is a spec, which may hold a secret
    if fault["type"] == "extra_forbidden":
        *tables, name = map(str, fault["loc"])
        section: Any = kind
        for table in tables:
            section = section.model_fields[table].annotation
        known = list(section.model_fields)
        raise InputError(f"there is no key {show(key)}.{did_you_mean(name, known)} Choose from: {', '.join(known)}.")
    if fault["type"] == "value_error":
        raise InputError(f"{f'in [{key}], ' if key else ''}{fault['ctx']['error']}.")
    if fault["type"] == "missing":
        raise InputError(f"{key} is missing.")
    expected = {"is_instance_of": "Give a path in quotes", "model_type": "Give a table"}.get(fault["type"])
    given = (shown_spec if set(fault["loc"]) & set(SPEC_KEYS) else show)(fault["input"])
    raise InputError(f"{key} is {given}. {expected or fault['msg'].replace('Input', 'It', 1)}.")
