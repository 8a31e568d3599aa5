import json
import sys

import pytest
import torch
import torchmetrics

from capwap_eval import InputError, score
from capwap_eval.adapters import TorchMetric
from support import REFERENCES, run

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
