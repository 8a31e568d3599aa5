"""The peer: a transformers model run on one pair at a time, as a user's own script would. Tests use it as an oracle."""

from typing import Any

import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from capwap_eval import Answer


class PlainReader:
    """It shares no code with the library's reader, and reads only captions that fit in one window."""

    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForQuestionAnswering.from_pretrained(name, dtype=torch.float32).eval()

    def read(self, pairs: Any) -> list[Answer]:
        return [self._answer(question, caption) for question, caption in pairs]

    def _answer(self, question: str, caption: str) -> Answer:
        encoding = self.tokenizer(question, caption, return_tensors="pt")
        with torch.inference_mode():
            output = self.model(**encoding)
        starts, ends = output.start_logits[0].tolist(), output.end_logits[0].tolist()
        inside = [position for position, part in enumerate(encoding.sequence_ids()) if part == 1]
        spans = [(first, last) for first in inside for last in inside if first <= last < first + 10]
        first, last = max(spans, key=lambda span: starts[span[0]] + ends[span[1]])
        begin, end = (encoding.word_to_chars(encoding.token_to_word(each), sequence_index=1) for each in (first, last))
        return Answer(caption[begin.start : end.end].strip(), starts[first] + ends[last] - starts[0] - ends[0])
