"""One way of writing a caption, so that no system is ranked on its casing or its final punctuation."""

from capwap_eval.toolkit import sentence_form


def as_prose(caption: str) -> str:
    return sentence_form(caption.lower().rstrip(" .!?…,;:"))
