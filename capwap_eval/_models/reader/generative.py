"""A reader that writes its answer: an instruction-tuned encoder-decoder such as Flan-T5."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from more_itertools import chunked

from capwap_eval._base.batching import equal_length_batches
from capwap_eval._models.chat.model import ChatModel
from capwap_eval._models.chat.seq2seq import Seq2SeqModel, load_seq2seq, plain_tokens
from capwap_eval._models.files import ModelFiles
from capwap_eval._models.forks import running_batch
from capwap_eval._models.reader.cached import stored_answers
from capwap_eval._models.reader.chat import DECLINING, FOR_FLAN, ChatReader
from capwap_eval._models.reader.protocol import Answer

INSTRUCTION = f'Read this and answer the question. If the question is unanswerable, say "{DECLINING}".'
"""One of the wordings under which Flan was tuned on SQuAD 2.0."""
MAX_ANSWER_TOKENS = 12
MAX_QUESTION_TOKENS = 96
WINDOW, OVERLAP = 384, 64
PAIRS_AT_ONCE = 4096
BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}

Prompt = tuple[int, ...]


class GenerativeReader:
    """It always answers, greedily. Its log-odds are those of that answer against the word "unanswerable"."""

    def __init__(self, files: ModelFiles, device: str, precision: str) -> None:
        self._network, self._tokenizer = load_seq2seq(files, device, precision)
        self.choose = ChatReader(ChatModel(functools.partial(Seq2SeqModel, files, device, precision)), FOR_FLAN).choose
        self.description = f"torch, {device}, {precision}"
        self.signature = {"model": files.name, "revision": files.revision, "precision": precision}
        self._start, self._end = self._network.generation_config.decoder_start_token_id, self._tokenizer.eos_token_id
        self._instruction, self._declining = self._tokens([INSTRUCTION, DECLINING])

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[Answer]:
        return stored_answers(self, pairs, self._answers)

    def _answers(self, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[tuple[str, str], Answer]]:
        budget = BATCH_TOKENS.get(self._network.device.type, BATCH_TOKENS["cpu"])
        for chunk in chunked(pairs, PAIRS_AT_ONCE):
            questions, captions = (self._tokens(side) for side in zip(*chunk, strict=True))
            waiting = {pair: list(self._prompts(*each)) for pair, *each in zip(chunk, questions, captions, strict=True)}
            found: dict[Prompt, Answer] = {}
            for batch in equal_length_batches({each for own in waiting.values() for each in own}, budget):
                found.update(zip(batch, self._answer(batch), strict=True))
                for pair in [pair for pair, own in waiting.items() if all(map(found.__contains__, own))]:
                    yield pair, max(map(found.__getitem__, waiting.pop(pair)), key=lambda answer: answer.log_odds)

    def _tokens(self, texts: Sequence[str]) -> list[list[int]]:
        return plain_tokens(self._tokenizer, texts)

    def _prompts(self, question: list[int], caption: list[int]) -> Iterator[Prompt]:
        for start in range(0, max(len(caption) - OVERLAP, 1), WINDOW - OVERLAP):
            yield *self._instruction, *caption[start : start + WINDOW], *question[:MAX_QUESTION_TOKENS], self._end

    @running_batch()
    def _answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        device = self._network.device
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            encoded = self._network.get_encoder()(torch.tensor(prompts, device=device))
            refusal = torch.tensor([self._start, *self._declining, self._end], device=device).expand(len(prompts), -1)
            logits = self._network(encoder_outputs=encoded, decoder_input_ids=refusal[:, :-1], use_cache=False).logits
            declining = logits.float().log_softmax(2).gather(2, refusal[:, 1:, None]).sum((1, 2))
            tokens, answering = self._decode(encoded)
        texts = self._tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return [Answer(text.strip(), odds) for text, odds in zip(texts, (answering - declining).tolist(), strict=True)]

    def _decode(self, encoded: Any) -> tuple[Any, Any]:
        """The tokens of each answer, and its log-probability."""
        found = self._network.generate(
            encoder_outputs=encoded,
            max_new_tokens=MAX_ANSWER_TOKENS,
            do_sample=False,
            num_beams=1,
            synced_gpus=False,  # under a trainer's ZeRO-3, each step would wait for all other ranks
            begin_suppress_tokens=[self._declining[0], self._end],
            return_dict_in_generate=True,
            output_logits=True,
        )
        tokens = found.sequences[:, 1:]
        steps = zip(found.logits, tokens.T, strict=True)
        scores = torch.cat([logits.float().log_softmax(1).gather(1, chosen[:, None]) for logits, chosen in steps], 1)
        ends = (tokens == self._end).long()
        return tokens, scores.masked_fill(ends.cumsum(1) > ends, 0).sum(1)
