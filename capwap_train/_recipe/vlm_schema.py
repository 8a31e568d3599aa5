"""The keys of a recipe that extends "vlm". recipes/vlm.toml explains each, and gives its default."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from capwap_train._recipe.schema import BatchSize, Count, Judging, Reading, Section, Spec, Weight, Weights

Positive = Annotated[float, Field(gt=0)]


class VlmData(Section):
    images: Path | None = None
    questions: list[Path]
    references: list[Path]
    dev_questions: list[Path]
    dev_references: list[Path]
    test_questions: list[Path]
    test_references: list[Path]
    dev_images: Count
    test_images: Annotated[int, Field(ge=2, le=10**9)]  # a shuffled control needs two
    objects: Path | None = None
    fields: Path | None = None
    train_captions: Path | None = None


class Policy(Section):
    model: Annotated[str, Field(min_length=1)]
    prompt: Annotated[str, Field(pattern=r"\S")]
    max_tokens: Annotated[int, Field(ge=1, le=16_384)]


class Lora(Section):
    rank: Annotated[int, Field(ge=1, le=1024)]
    alpha: Positive
    targets: list[str]


class Grpo(Section):
    steps: Annotated[int, Field(ge=1, le=10**6)]
    images_per_step: Annotated[int, Field(ge=1, le=4096)]
    candidates: Annotated[int, Field(ge=2, le=256)]
    batch_size: BatchSize
    learning_rate: Positive
    warmup_steps: Annotated[int, Field(ge=0)]
    temperature: Annotated[float, Field(ge=0.01)]
    kl_weight: Weight
    select: Weights
    log_every: Count
    save_every: Count
    evaluate_every: Count


class Reporting(Section):
    metrics: list[Spec]
    reader: str


class VlmRecipe(Section):
    out: Path | None = None
    reward: Weights
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    device: Literal["auto", "cpu"]
    precision: Literal["auto", "fp32", "bf16", "fp16"]
    extract: str
    columns: dict[str, str]
    data: VlmData
    policy: Policy
    lora: Lora
    grpo: Grpo
    trl: dict[str, JsonValue]
    reader: Reading
    judge: Judging
    report: Reporting
