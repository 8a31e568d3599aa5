"""Synthetic pre-training: captions written to answer the target's questions, filtered, then learned (algorithm 1)."""

import functools
import shutil
from collections import Counter
from collections.abc import Sequence
from typing import Any

from more_itertools import map_reduce

from capwap_eval import QAPair
from capwap_eval._base.errors import InputError
from capwap_eval._base.progress import announce
from capwap_train._captioner.captioner import Captioner, Prompt
from capwap_train._captioner.checkpoint import load_checkpoint, weights_digest
from capwap_train._stages.inputs import DevScore
from capwap_train._stages.likelihood import LikelihoodTask
from capwap_train._stages.stage import Stage


class SynStage(Stage):
    name = "syn"

    def check(self) -> None:
        settings, inputs = self.recipe.syn, self.inputs
        questions = inputs.table("questions", "the stage syn")
        images, self.filter = inputs.reward(settings.filter, "syn.filter")
        self.questions = [(image, pair) for image in images for pair in questions.get(image, ())]
        self.dev = DevScore(inputs, settings.select, "syn.select")
        if settings.generic_share:
            inputs.table("captions", "syn.generic_share")
        if ("conditional" in self.recipe.stages) == (settings.conditional is not None):
            raise InputError(
                f"{inputs.label}: the stage syn needs one QA-conditional captioner. Either put the stage "
                '"conditional" before it, or set syn.conditional to the folder of such a stage.'
            )
        if settings.conditional:
            self._writer()

    def depends_on(self) -> dict[str, Any]:
        return {"syn.conditional": weights_digest(self._writer().network)}

    def run(self, start: Captioner) -> None:
        settings, writer = self.recipe.syn, self._writer()
        writer.network.to(self.dist.device)
        write = functools.partial(self._write, writer)
        found = self.dist.map(write, self.questions, self.folder / "chunks", "Writing captions for the questions")
        kept = [record for records in found for record in records]
        if not kept:
            self.dist.barrier()
            self.dist.on_main(lambda: shutil.rmtree(self.folder / "chunks"))  # so that other settings can be tried
            raise InputError(
                f"No synthetic caption reaches syn.threshold ({settings.threshold}). Lower it, raise syn.beams, "
                "or train the stage conditional for longer."
            )
        announce(f"{sum(map(bool, found)):,} of {len(found):,} questions have a synthetic caption that passes.")
        self.write_records("captions.jsonl", kept)
        captions = map_reduce(kept, lambda record: record["image_id"], lambda record: record["caption"])
        self.train(LikelihoodTask(start, self.inputs, captions, settings, settings.generic_share), self.dev)

    def _writer(self) -> Captioner:
        place, features = self.recipe.syn.conditional or self.folder.parent / "conditional", self.inputs.features
        writer = load_checkpoint(place).captioner
        if not writer.conditional:
            raise InputError(
                f'{place} is a plain captioner. Set syn.conditional to the folder of a stage "conditional".'
            )
        writer.check_features(features.width, features.source, features.folder)
        return writer

    def _write(self, writer: Captioner, questions: Sequence[tuple[str, QAPair]]) -> list[list[dict[str, str]]]:
        """Each question's best beams that pass. Later beams are scored only for the questions that still lack some."""
        settings, vocabulary = self.recipe.syn, writer.vocabulary
        answers = [Counter(pair.answers).most_common(1)[0][0] for _, pair in questions]
        prompts = [
            Prompt(self.inputs.features[image], vocabulary.encode(pair.question), vocabulary.encode(answer))
            for (image, pair), answer in zip(questions, answers, strict=True)
        ]
        with self.dist.accelerator.autocast():
            beams = list(writer.search(prompts, settings.beams, settings.beams, settings.force_answer))
        kept: list[list[dict[str, str]]] = [[] for _ in questions]
        for rank in range(settings.beams):
            lacking = [
                index for index, each in enumerate(kept) if len(each) < settings.keep and rank < len(beams[index])
            ]
            texts = [vocabulary.decode(beams[index][rank]) for index in lacking]
            images, pairs = [questions[index][0] for index in lacking], [[questions[index][1]] for index in lacking]
            values = self.filter(texts, images, qa_pairs=pairs)
            for index, image, text, [pair], value in zip(lacking, images, texts, pairs, values, strict=True):
                if value >= settings.threshold:
                    kept[index].append(
                        {"image_id": image, "caption": text, "question": pair.question, "answer": answers[index]}
                    )
        return kept
