"""The learned rewards of rairl_runs.py: whether they look at the image, and the rAIRL paper's Tables 1, 2 and 7.

DATA holds photos/, human/flickr8k/ with its images/, and human/composite/. WORK is the folder of rairl_runs.py;
what is measured is kept in its figures/, so that the script can resume.
"""

import argparse
import json
import random
import statistics
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.common import kept, record
from benchmarks.reproductions.capwap_judge import figure, neighbours, read_captions, shown
from benchmarks.reproductions.rairl_runs import FOLDER, LABELS
from benchmarks.reproductions.rairl_sight import finds_swapped_object, prefers_own_caption
from benchmarks.reproductions.training_runs import FEATURES, command
from capwap_eval import Agreement, compare, correlate, score
from capwap_eval._base.tables import Table, as_markdown
from capwap_eval._inputs.annotations import load_annotations
from capwap_plugins.learned import compactness
from capwap_train import diagnose
from capwap_train._captioner.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from capwap_train._captioner.discriminator import Discriminator
from capwap_train._features.store import Features, writing
from capwap_train._learned.diagnosis import rewrite
from capwap_train._main import keep_freed_memory
from capwap_train._recipe.reading import load_recipe
from capwap_train._recipe.schema import Recipe

REWARDS = {"untrained": "Untrained: MLE's log-probability"} | {
    name: LABELS[name] for name in ("gan", "airl", "rairl", "rairl-mismatched")
}
COMBINED = {"rairl+spice": "rAIRL+SPICE", "rairl-mismatched+spice": "rAIRL, mismatched+SPICE"}
SETS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "expert": ("flickr8k-expert", "flickr8k", {}),
    "composite": ("composite", "composite", {"group": "flickr8k", "protocol": "rairl"}),
}
SOURCES = {"rairl": ("mle", "rl", "gan", "airl"), "rairl-mismatched": ("mle", "gan")}
REWRITTEN = ("bleu_4", "rouge_l", "cider", "spice_fast")


class Experiment:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        self.references, self.dev_references = (
            load_annotations("references", data / "photos" / f"captions_{each}.json").values for each in ("test", "dev")
        )
        command("features", data / "human" / "flickr8k" / "images", "--out", work / "features", *FEATURES)
        self.features = Features(work / "features")
        mle = load_checkpoint(work / "mle" / "mle").captioner
        recipe = load_recipe("rairl")
        assert isinstance(recipe, Recipe)
        untrained = Discriminator(mle, recipe.adversarial.discrimination)
        save_checkpoint(self.checkpoint("untrained"), Checkpoint(mle, {}, {}, untrained))

    def checkpoint(self, name: str) -> Path:
        """The last: the best is chosen for its captioner, not for its reward."""
        return self.work / name / "adversarial" / "last"

    def spec(self, name: str, features: str = "features") -> str:
        return f'airl:checkpoint="{self.checkpoint(name)}",features="{self.work / features}"'

    def sight(self, name: str) -> dict[str, Any]:
        objects, spec = load_annotations("objects", self.data / "photos" / "objects.json").values, self.spec(name)
        words = {} if name == "gan" else finds_swapped_object(spec, self.references, objects)
        return {"own_caption": prefers_own_caption(spec, self.references), **words}

    def compactness(self) -> dict[str, Any]:
        """Each reward on its own captioner's captions, and SPICE on those of RL."""
        found = {}
        for name in ("spice", *REWARDS):
            captions = FOLDER / f"{({'spice': 'rl', 'untrained': 'mle'}).get(name, name)}.json"
            metrics = {"reward": "spice_fast" if name == "spice" else self.spec(name)}
            found[name] = compactness(captions, metrics, references=self.references)
        return found

    def rewriting(self, name: str, source: str) -> dict[str, Any]:
        """The same captions are rewritten either way: those in which a drop is found."""
        captions, rng = read_captions(FOLDER / f"{source}.json"), random.Random(0)
        found = diagnose(self.checkpoint(name), self.features.folder, captions)
        faulty = {
            each["image_id"]: [word["word"] for word in each["words"]] for each in found if each["drop"] is not None
        }
        kept = [words[: rng.randrange(len(words))] for words in faulty.values()]
        texts = rewrite(load_checkpoint(self.checkpoint(name)).captioner, [self.features[key] for key in faulty], kept)
        located = {each["image_id"]: each["rewritten"] for each in found}
        reports = [
            score(each, references=self.references, metrics=REWRITTEN)
            for each in (captions, located, captions | dict(zip(faulty, texts, strict=True)))
        ]
        gains = compare(reports[1], reports[2])
        return {
            "share_with_a_drop": round(len(faulty) / len(found), 4),
            "source": {key: figure(reports[0], key) for key in REWRITTEN},
            "located": {key: figure(reports[1], key) for key in REWRITTEN},
            "over_random": {key: {"value": each.difference, "interval": each.interval} for key, each in gains.items()},
        }

    def weight_beside_spice(self, name: str) -> float:
        """Gives the two the same spread over dev captions, half of them another image's. No rating is used."""
        pairs = [(key, each) for key, other in neighbours(self.dev_references).items() for each in (key, other)]
        captions = [{"image_id": key, "caption": self.dev_references[each][0]} for key, each in pairs]
        others = {key: texts[1:] for key, texts in self.dev_references.items()}
        rows = score(captions, references=others, metrics={"ours": self.spec(name), "spice": "spice"}).per_caption
        spice, ours = (statistics.stdev(float(row[key]) for row in rows) for key in ("spice", "ours"))
        return round(spice / ours, 5)

    def shuffle_flickr(self) -> None:
        """A folder in which each rated photograph has another's features."""
        ring = neighbours(key for key in self.features if not key.isdecimal())
        with writing(self.work / "shuffled", self.features.width, self.features.source) as store:
            store.append([(key, 0, self.features[other]) for key, other in ring.items() if key not in store])

    def agreement(self) -> dict[str, Any]:
        self.shuffle_flickr()
        weights = {name: self.weight_beside_spice(name.removesuffix("+spice")) for name in COMBINED}
        metrics, sums = {"spice": "spice"}, dict[str, Any]()
        for suffix, folder in (("", "features"), (" shuffled", "shuffled")):
            metrics |= {name + suffix: self.spec(name, folder) for name in REWARDS}
            sums |= {name + suffix: {"spice": 1, name[:-6] + suffix: weight} for name, weight in weights.items()}
        found: dict[str, Any] = {"weights_beside_spice": weights}
        for label, (name, folder, options) in SETS.items():
            place = self.data / "human" / folder
            agreement = correlate(name, data=place, metrics=metrics, combinations=sums, **options)
            found[label] = summary_of(agreement)
            found |= {f"{label} {rating}": summary_of(each) for rating, each in agreement.other_ratings.items()}
        return found


def summary_of(agreement: Agreement) -> dict[str, Any]:
    intervals, lead = agreement.intervals, agreement.compare("rairl", "airl")
    found = {
        key: {name: {"value": value, "interval": intervals[key][name]} for name, value in agreement[key].items()}
        for key in agreement
    }
    found["rairl less airl"] = {
        name: {"value": each.difference, "interval": each.interval} for name, each in lead.items()
    }
    return found | {"counts": agreement.counts["rairl"]}


def tables(figures: Mapping[str, Any]) -> list[Table]:
    """The paper's figure follows ours in brackets."""
    published = json.loads((FOLDER / "published.json").read_text(encoding="utf-8"))
    labels = {"spice": "SPICE", **REWARDS, **COMBINED}

    def beside(found: Mapping[str, Any], theirs: float | None, scale: float = 100) -> str:
        return shown(found) if theirs is None else f"{shown(found)} ({theirs * scale:g})"

    sight = [
        [labels[name], *(shown(row[key]) if key in row else "" for key in ("own_caption", "swapped", "unswapped"))]
        for name, row in figures["sight"].items()
    ]
    compact = []
    for name, row in figures["compactness"].items():
        ours = [row[kind]["reward"] | {"value": row[kind]["reward"]["pearson"]} for kind in ("similar", "distinct")]
        compact.append([labels[name], *map(beside, ours, published["compactness"].get(name, [None, None]))])
    people = []
    for name, label in labels.items():
        expert, composite = (figures["agreement"][each] for each in SETS)
        blind = name if name == "spice" else f"{name} shuffled"
        cells = [shown(expert[each]["kendall_c"]) for each in (name, blind)]
        cells += [beside(composite[name]["pearson"], published["composite_pearson"].get(name))]
        people.append([label, *cells, shown(composite[blind]["pearson"])])
    rewriting = [
        [
            labels[name],
            LABELS[source],
            f"{row['share_with_a_drop']:.0%}",
            *(shown(row[each]["cider"]) for each in ("source", "located")),
            beside(row["over_random"]["cider"], published["rewriting_cider_gain"][source], 1),
            shown(row["over_random"]["spice_fast"]),
        ]
        for name, sources in figures["rewriting"].items()
        for source, row in sources.items()
    ]
    return [
        Table("Sight", ["Reward", "Prefers own caption", "Finds the swap", "Blames the right word"], sight),
        Table("Table 1", ["Reward", "Similar word", "Distinct word"], compact),
        Table("Table 2", ["Reward", "Expert, tau-c", "Shuffled", "COMPOSITE, Pearson", "Shuffled"], people),
        Table(
            "Table 7",
            ["Reward", "Source", "Drops", "CIDEr", "Rewritten", "Over random", "SPICE over random"],
            rewriting,
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    experiment = Experiment(arguments.data, arguments.work)
    keep_freed_memory()
    parts: dict[str, Callable[[], Any]] = {
        "agreement": experiment.agreement,
        "sight": lambda: {name: experiment.sight(name) for name in REWARDS},
        "compactness": experiment.compactness,
        "rewriting": lambda: {
            name: {source: experiment.rewriting(name, source) for source in sources}
            for name, sources in SOURCES.items()
        },
    }
    figures = {name: kept(arguments.work / "figures" / f"{name}.json", part) for name, part in parts.items()}
    record(figures)
    print(as_markdown(tables(figures)))


if __name__ == "__main__":
    main()
