"""The blend that ships, and the way to name one of your own."""

from pathlib import Path

from capwap_eval.toolkit import Blend

SHIPPED = Path(__file__).with_name("blend.json")


class FittedBlend(Blend):
    """A weighted sum of other metrics, fitted to human ratings."""

    name = "blend"
    needs = ("references",)
    english_only = True  # as the shipped one is. In a run, a blend's terms decide.

    def __init__(self, weights: Path | None = None) -> None:
        super().__init__(weights or SHIPPED)
