"""Linear layers in 8-bit integers, for `precision="fast"`.

Transformers have a few channels that are far larger than the rest, and one scale for a whole batch rounds the others
away. So each channel is centred, and shares its size with its weights (SmoothQuant, Xiao et al. 2023), by what the
layer meets in a few built-in sentences. Each token then has a scale of its own, so none depends on its batch.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

INPUT_LEVELS, INPUT_ZERO = 127, 128
WEIGHT_LEVELS = 63  # without VNNI, x86 adds pairs of products in 16 bits, which weights of 8 bits would overflow
TINY = 1e-12

CALIBRATION = (
    ("What colour is the kite?", "A small boy flies an orange kite on a windy beach."),
    ("How many cows are there?", "Three cows graze behind a wooden fence."),
    ("Where is the laptop?", "An open laptop, a mug and some papers lie on a cluttered desk near the window."),
    ("What is the woman holding?", "A smiling woman in a green raincoat."),
    ("Who is throwing the ball?", "A baseball player winds up to pitch while the crowd watches from the stands."),
    ("What does the sign say?", 'A red and white sign that reads "No parking" hangs at 42 Mill Street.'),
    ("Why is the road wet?", "Cars, buses and bicycles wait at a traffic light in the city at night."),
    ("What is on the plate?", "Rice with broccoli."),
    (
        "Is the cat asleep?",
        "There is a grey cat curled up in a bathroom sink. Its eyes are closed, and the tap is off.",
    ),
    ("When was this taken?", "An old black and white photograph of a steam train crossing a bridge in winter."),
    ("What are the people doing?", "The image shows two skiers going down a steep slope. In the background are pines."),
    ("Which room is this?", "A kitchen with a kitchen with a"),
)
"""Questions with captions, written by a language model for this purpose."""

Floats = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Int8Linear:
    """With z = x * factor + shift and r a row's max |z|, it gives round(z / r * 127) @ weight * scale * r + bias."""

    factor: Floats
    shift: Floats
    weight: npt.NDArray[np.int8]  # a row for each input
    scale: Floats
    bias: Floats


def quantised(weight: Any, bias: Any, seen: Any) -> Int8Linear:
    """`weight` has a row for each input, and `seen` a row for each token that the layer met."""
    centre = seen.mean(axis=0, dtype=np.float64)
    spread, reach = _floored(np.abs(seen - centre).max(axis=0)), _floored(np.abs(weight).max(axis=1))
    share = np.sqrt(spread / reach).astype(np.float32)
    scaled = weight * share[:, None]
    step = np.abs(scaled).max(axis=0) / WEIGHT_LEVELS + TINY
    moved = np.einsum("i,ij->j", centre, weight) + (0 if bias is None else bias)
    return Int8Linear(
        1 / share,
        (-centre / share).astype(np.float32),
        np.rint(scaled / step).astype(np.int8),
        (step / INPUT_LEVELS).astype(np.float32),
        moved.astype(np.float32),
    )


def _floored(sizes: Any) -> Any:
    """A channel that was quiet in these few sentences may not be in others."""
    return np.maximum(sizes, 0.3 * np.median(sizes) + TINY)
