"""The reader's speed against a plain transformers loop, and how many answers they share.

    python -m benchmarks.speed.reader_speed FOLDER [--pairs N]

FOLDER holds human_captions.json and questions.jsonl. Every path reads every pair once, with no cached answer. The paths
take turns on slices of the file, so that a busy neighbour slows them alike.
"""

import argparse
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from benchmarks.common import load_capvqa, record
from benchmarks.speed.matmul_rate import gigaflops, products
from benchmarks.speed.plain_reader import PlainReader
from capwap_eval import Answer, load_reader, score
from capwap_eval._models.hardware import cpu_has_bf16
from capwap_eval._models.reader.loading import DEFAULT_READER
from capwap_eval.toolkit import sentence_form

SLICES = 12


class Replay:
    """A reader that gives back the answers that a path gave, so that they can be scored."""

    def __init__(self, answers: dict[tuple[str, str], Answer]) -> None:
        self.answers = answers

    def read(self, pairs: Any) -> list[Answer]:
        return [self.answers[pair] for pair in pairs]


def tuned_flops(config: Any, tokens: int, caption_tokens: int) -> float:
    """In the weights' products. The last layer is finished only for the caption and the first token."""
    width = config.hidden_size
    projections, rest = 3 * width * width, width * width + 2 * width * config.intermediate_size
    return float(2 * (config.num_hidden_layers * (projections + rest) * tokens - rest * (tokens - caption_tokens - 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, help="use only the first N questions")
    arguments = parser.parse_args()
    captions, questions = load_capvqa(arguments.folder)
    questions = questions[: arguments.pairs]
    captions = {each["image_id"]: captions[each["image_id"]] for each in questions}
    pairs = [
        (sentence_form(each["question"], "?"), sentence_form(captions[each["image_id"]], ".")) for each in questions
    ]

    plain = PlainReader(DEFAULT_READER)
    precisions = ["fp32", "bf16"] if cpu_has_bf16() else ["fp32"]
    readers: dict[str, Any] = {"plain": plain} | {
        each: load_reader(device="cpu", precision=each) for each in precisions
    }
    for reader in readers.values():
        reader.read([("Is the reader warm?", "The reader has loaded its weights.")])
    encodings = [plain.tokenizer(*pair).sequence_ids() for pair in pairs]
    # Slices of like length give the tuned paths the batches that they would make of the whole file.
    ordered = [pair for _, pair in sorted(zip(map(len, encodings), pairs, strict=True))]

    seconds: dict[str, float] = defaultdict(float)
    answers: dict[str, dict[tuple[str, str], Answer]] = defaultdict(dict)
    multipliers, rates = products(bf16="bf16" in precisions), defaultdict(list)
    for index in tqdm(range(SLICES), unit="slice"):
        chosen = ordered[index * len(pairs) // SLICES : (index + 1) * len(pairs) // SLICES]
        for name, reader in readers.items():
            start = time.perf_counter()
            answers[name].update(zip(chosen, reader.read(chosen), strict=True))
            seconds[name] += time.perf_counter() - start
            for library, product in multipliers.items():
                rates[library].append(gigaflops(product))

    mean_rates = {library: statistics.fmean(each) for library, each in rates.items()}
    work = sum(tuned_flops(plain.model.config, len(parts), parts.count(1)) for parts in encodings) / 1e9
    paths: dict[str, dict[str, Any]] = {}
    for name, found in answers.items():
        report = score(captions, questions, metrics="capwap", reader=Replay(found))
        paths[name] = {
            "pairs_a_second": round(len(pairs) / seconds[name], 1),
            "times_plain": round(seconds["plain"] / seconds[name], 2),
            "same_answers": round(
                statistics.fmean(found[each].text == answers["plain"][each].text for each in pairs), 4
            ),
            "scores": {key: round(value, 4) for key, value in report.items()},
        }
        if name != "plain":
            best = max(rate for library, rate in mean_rates.items() if library.startswith(name))
            paths[name]["share_of_matmul_rate"] = round(work / seconds[name] / best, 2)
            paths[name]["times_plain_at_matmul_rate"] = round(seconds["plain"] / (work / best), 2)
    record(
        {
            "pairs": len(pairs),
            "tokens_a_pair": round(statistics.fmean(map(len, encodings)), 1),
            "matmul_gflops": {key: {"mean": round(mean_rates[key]), "best": round(max(rates[key]))} for key in rates},
            "paths": paths,
        },
        suffix="_bf16" if "bf16" in paths else "",
    )


if __name__ == "__main__":
    main()
