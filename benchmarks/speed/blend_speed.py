"""How many captions a second `blend` scores, beside SPICE on the same captions. Each caption has five new references.

DATA holds coco/karpathy_test_references.json and systems/vinvl2021.json.
"""

import argparse
import time
from pathlib import Path

from benchmarks.common import record
from capwap_eval import score
from capwap_eval._inputs.annotations import load_annotations
from capwap_eval._inputs.captions import load_captions

WARM_UP, CAPTIONS = 10, 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    references = load_annotations("references", data / "coco" / "karpathy_test_references.json").values
    items = [item for item in load_captions(data / "systems" / "vinvl2021.json").items if item.key in references]
    rates = {}
    for metric in ("blend", "spice"):
        for part in (items[:WARM_UP], items[WARM_UP : WARM_UP + CAPTIONS]):
            start = time.perf_counter()
            score([item.text for item in part], references=[references[item.key] for item in part], metrics=metric)
            rates[metric] = round(len(part) / (time.perf_counter() - start), 1)
    record({"captions_per_second": rates, "against_spice": round(rates["blend"] / rates["spice"], 2)})


if __name__ == "__main__":
    main()
