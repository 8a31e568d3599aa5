"""Write the IDF table that `cider:idf=coco` uses, from the captions of COCO's train2014 (Lin et al. 2014).

python -m benchmarks.agreement.coco_idf
"""

from benchmarks.coco_captions import coco_captions
from benchmarks.common import record
from capwap_plugins.ngrams import save_idf
from capwap_plugins.ngrams.idf import COCO_TABLE, load_idf


def main() -> None:
    save_idf(coco_captions("train"), COCO_TABLE)
    table = load_idf(COCO_TABLE)
    ngrams = [len(counts) for counts in table.frequencies]
    record({"images": table.images, "ngrams": ngrams, "bytes": COCO_TABLE.stat().st_size, "hash": table.digest})


if __name__ == "__main__":
    main()
