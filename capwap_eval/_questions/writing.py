"""From pictures or references to a file of questions, with a count of what fell at each step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from more_itertools import sliced

from capwap_eval._base.errors import InputError, counted
from capwap_eval._base.progress import progress
from capwap_eval._base.records import write_records
from capwap_eval._models.chat.model import ChatModel
from capwap_eval._models.reader.protocol import ChoosingReader
from capwap_eval._questions import checks
from capwap_eval._questions.drafting import Steering, add_answers, draft_questions
from capwap_eval._questions.drafts import Draft, Subject
from capwap_eval._questions.options import WrongOptions

FORMAT_VERSION = 1
AT_ONCE = 32  # images, which a local model can keep in memory from the first step to the last
STEPS = {
    "no_question": "The model wrote no question",
    "duplicate": "It asks the same as another",
    "no_answer": "It got no short answer",
    "guessed": "A reader with no caption gets it right",
    "not_shown": "The picture, or the references, do not answer it",
}


@dataclass
class Writing:
    model: ChatModel
    judge: ChatModel | None  # without pictures there is none, and the reader checks against the references
    reader: ChoosingReader
    steering: Steering
    dropped: Counter[str] = field(default_factory=Counter)

    def write(self, subjects: Sequence[Subject], out: Path) -> dict[str, Any]:
        """The models' answers are cached as they come, so a second run goes on from where the first stopped."""
        about = self._about(subjects[0])
        kept = list(self._kept(subjects))
        if not kept:
            reasons = "; ".join(f"{STEPS[step].lower()}: {count:,}" for step, count in self.dropped.items() if count)
            raise InputError(
                f"No question about the {counted(len(subjects), 'image')} is left ({reasons}). "
                "Give more images, raise --per-image, or name a larger --model."
            )
        write_records(out, (_record(each) | about for each in kept))
        return {
            "images": len(subjects),
            "images_with_questions": len({each.subject for each in kept}),
            "drafted": len(kept) + self.dropped.total(),
            "dropped": {step: self.dropped[step] for step in STEPS},
            "written": len(kept),
        }

    def _kept(self, subjects: Sequence[Subject]) -> Iterator[Draft]:
        options = WrongOptions(self.model)
        with progress(len(subjects), "Writing questions", "image") as bar:
            for chunk in sliced(subjects, AT_ONCE):
                drafts = draft_questions(chunk, self.model, self.steering)
                drafts = self._step("no_question", drafts, [each for each in drafts if each.question])
                drafts = self._step("duplicate", drafts, checks.distinct(drafts))
                add_answers(drafts, self.model)
                drafts = self._step("no_answer", drafts, checks.answered_briefly(drafts))
                drafts = self._step("duplicate", drafts, checks.distinct(drafts))
                options.add_to(drafts)
                drafts = self._step("guessed", drafts, checks.not_guessed(drafts, self.reader))
                if self.judge:
                    yield from self._step("not_shown", drafts, checks.shown_by_picture(drafts, self.judge))
                else:
                    yield from self._step("not_shown", drafts, checks.shown_by_references(drafts, self.reader))
                bar.update(len(chunk))

    def _step(self, name: str, before: list[Draft], after: list[Draft]) -> list[Draft]:
        self.dropped[name] += len(before) - len(after)
        return after

    def _about(self, subject: Subject) -> dict[str, Any]:
        """This also opens every model, so that a fault in the last shows before the first has worked."""
        return {
            "model_written": True,
            "written_by": self.model.signature["model"],
            "revision": self.model.signature.get("revision"),
            "written_from": "references" if subject.references else "picture",
            "checked_by": (self.judge or self.reader).signature.get("model"),
            "blind_reader": self.reader.signature.get("model"),
            "purpose": self.steering.purpose or None,
            "format_version": FORMAT_VERSION,
        }


def _record(draft: Draft) -> dict[str, Any]:
    asked = {"question": draft.question, "choices": draft.options if draft.wrong else None, "answers": [draft.answer]}
    return {"image_id": draft.subject.image_id, **asked}
