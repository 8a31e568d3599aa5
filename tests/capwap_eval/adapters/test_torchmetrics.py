import json
import sys

import pytest
import torch
import torchmetrics
from torch.utils.data import default_collate

from capwap_eval import CapwapWarning, InputError, reward, score
from capwap_eval.adapters import TorchMetric
from support import REFERENCES, run, write_lines

pytestmark = pytest.mark.filterwarnings("ignore:cider weighs n-grams by only")
METRICS = ["bleu_2", "cider", "vocabulary_size", "answer_present"]
ROWS = [
    (1, "a dog runs", ["a dog runs on grass", "a dog"], [("Who?", "dog")]),
    (2, "a caf\u00e9", ["a cat sleeps in bed"], [("Who?", "cat"), ("Where?", "caf\u00e9")]),
    (3, "two red buses", ["two buses", "red buses wait"], [("What?", "buses")]),
]
WORKER = """
import json, os, sys, torch
from capwap_eval.adapters import TorchMetric
metrics, shares, store = json.loads(sys.argv[1])

def work(rank):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    for share in shares:
        metric = TorchMetric(metrics)
        for image_id, caption, references, questions in share[rank]:
            metric.update([caption], torch.tensor([image_id]), references=[references], qa_pairs=[questions])
        os.write(1, json.dumps({key: value.item() for key, value in metric.compute().items()}).encode() + b"\\n")
    torch.distributed.destroy_process_group()

torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
"""


def expected():
    ids, captions, references, questions = zip(*ROWS, strict=True)
    by_id = [dict(zip(ids, each, strict=True)) for each in (captions, questions, references)]
    return dict(score(by_id[0], by_id[1], references=by_id[2], metrics=METRICS))


@pytest.mark.slow
def test_two_processes_give_the_one_process_value(tmp_path):
    # Split unevenly; padded with a repeat, as by DistributedSampler; and with one process idle.
    shares = [[ROWS[:2], ROWS[2:]], [ROWS[:2], [ROWS[2], ROWS[0]]], [ROWS, []]]
    done = run(
        sys.executable, "-c", WORKER, json.dumps([METRICS, shares, str(tmp_path / "store")]), GLOO_SOCKET_IFNAME="lo"
    )
    results = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    assert results == [pytest.approx(expected(), abs=1e-12)] * 6


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_batches_without_ids_add_up(dtype):
    metric = TorchMetric(METRICS).set_dtype(dtype)
    for _, caption, references, questions in ROWS:
        metric.update([caption], references=[references], qa_pairs=[questions])
    assert {key: value.item() for key, value in metric.compute().items()} == pytest.approx(expected())


@pytest.mark.filterwarnings("ignore:.*with references but no caption")
def test_forward_reset_and_collections():
    overlap = TorchMetric("rouge_l", inputs={"references": REFERENCES})
    assert (overlap.higher_is_better, TorchMetric("chair_s").higher_is_better) == (True, False)
    collection = torchmetrics.MetricCollection({"overlap": overlap, "length": TorchMetric("length")})
    assert collection(REFERENCES[1], [1]) == {"overlap": 1, "length": 5}
    collection.update(["bird"], [2])
    assert collection.clone().compute() == {"overlap": 0.5, "length": 3}
    collection.reset()
    with pytest.raises(InputError, match="Call update"), pytest.warns(UserWarning, match="before the ``update``"):
        overlap.compute()


def test_a_batch_with_too_few_references_is_refused_at_once():
    with pytest.raises(InputError, match="one entry for each of the batch's 2 captions"):
        TorchMetric("rouge_l").update(["a dog", "a cat"], references=[["a dog"]])


@pytest.mark.parametrize(("size", "each"), [(2, 2), (3, 2), (2, 1), (1, 2)])
@pytest.mark.parametrize("name", ["references", "objects", "qa_pairs"])
def test_a_batch_that_default_collate_transposed_is_refused(name, size, each):
    def item(row, slot):
        return (f"Who{row}?", f"dog{slot}") if name == "qa_pairs" else f"dog{row} runs{slot}"

    samples = [{"caption": f"dog{row}", name: [item(row, slot) for slot in range(each)]} for row in range(size)]
    batch, metric = (
        default_collate(samples),
        {"references": "rouge_l", "objects": "chair_s"}.get(name, "answer_present"),
    )
    for take in (TorchMetric(metric).update, reward(metric, strict=True)):
        with pytest.raises(InputError, match=r"default_collate|is not a question"):
            take(batch["caption"], **{name: batch[name]})
        with pytest.raises(InputError, match=r"default_collate|differ in length"):
            take(batch)


def test_tuples_that_cannot_be_a_transposed_batch_are_taken():
    made = reward("rouge_l")
    assert made(["a dog", "a cat"], references=[("a dog", "a puppy")] * 2) == [1, 0.5]
    with pytest.warns(CapwapWarning, match="Each tuple is read as one caption's"):
        assert made(["a dog", "a cat"], references=[("a dog", "x"), ("a cat", "y")]) == [1, 1]
    assert made(["a dog", "a cat"], references=[("a dog",), ("a cat",)]) == [1, 1]
    assert made(["a dog", "a cat"], references=default_collate(["a dog", "a cat"])) == [1, 1]
    assert reward("answer_present")(["a dog", "a cat"], qa_pairs=[("Who?", "dog"), ("Who?", "cat")]) == [1, 1]


def test_columns_and_extract_apply_to_batches_and_to_inputs(tmp_path):
    gold = write_lines(tmp_path / "gold.jsonl", [{"index": 1, "human": "a dog", "caption": "no"}])
    columns = {"image_id": "index", "caption": "out.text", "references": "human"}
    metric = TorchMetric("rouge_l", inputs={"references": gold}, columns=columns, extract="<c>(.*)</c>")
    metric.update([{"index": 1, "out": {"text": "Well. <c>a dog</c>"}, "caption": "no"}])
    assert metric.compute() == 1
    default = TorchMetric("rouge_l")
    with pytest.warns(CapwapWarning, match="dropped from 1 caption"):
        default.update(["a dog<|im_end|>"], references=[["a dog"]])
    default.update(["<think>Hm.</think>a cat"], references=[["a cat"]])
    assert default.compute() == 1


def test_records_are_joined_on_the_key_that_both_have():
    rows, metric = [{"question_id": 1, "text": "a dog"}, {"question_id": 2, "text": "two cats"}], TorchMetric("rouge_l")
    metric.update(rows, references=[row | {"text": row["text"] + " ."} for row in rows[::-1]])
    assert metric.compute() == 1
