"""Caption pictures with a vision-language model. Run it again to resume, or to add new pictures."""

import argparse
import shlex

from capwap_eval._base.disk import check_outputs, user_path
from capwap_eval._base.errors import counted
from capwap_eval._base.tables import printable
from capwap_eval._captioning.captioning import DEFAULT_MAX_TOKENS, DEFAULT_PROMPT, caption
from capwap_eval._models.chat.model import load_chat_model
from capwap_eval._models.files import find_adapter
from capwap_eval._models.hardware import checked_device
from capwap_eval.bench._flags import CHAT_MODEL, Once, add_device_flag, add_max_requests_flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", metavar="IMAGES", help="a folder of pictures, which is searched recursively; or Parquet")
    add("--model", metavar="MODEL", action=Once, required=True, help=f"{CHAT_MODEL}; or a LoRA adapter")
    add("--out", metavar="OUT.jsonl", type=user_path, required=True, help="the captions: JSON Lines, JSON or Parquet")
    add("--prompt", metavar="TEXT", help=f"what the model is asked (default: an adapter's own, or: {DEFAULT_PROMPT})")
    longest = f"the longest that a caption may be (default: an adapter's own, or {DEFAULT_MAX_TOKENS})"
    add("--max-tokens", metavar="N", type=int, help=longest)
    add("--limit", metavar="N", type=int, help="caption a sample of N pictures, alike for every model")
    add("--strict", action="store_true", help="refuse a picture that cannot be read")
    add_device_flag(parser)
    add_max_requests_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    images, out = arguments.images, arguments.out
    check_outputs({"--out": out}, [("images", images)])
    model = load_chat_model(arguments.model, checked_device(arguments.device, "fp32"), arguments.max_requests)
    prompt, max_tokens = _defaults(arguments.model)
    prompt = prompt if arguments.prompt is None else arguments.prompt
    max_tokens = max_tokens if arguments.max_tokens is None else arguments.max_tokens
    total, new = caption(images, model, out, prompt, max_tokens, arguments.limit, arguments.strict)
    command = ["capwap-bench", "score", str(out), "--images", images, "--html", str(out.with_suffix(".html"))]
    print(printable(f"{out} has {counted(total, 'caption')}, of which this run wrote {new:,}. To score them, run:"))
    print(printable(shlex.join(command)))
    return 0


def _defaults(model: str) -> tuple[str, int]:
    """An adapter is asked as it was in training."""
    if adapter := find_adapter(model):
        from capwap_eval._models.chat.adapters import WEIGHTS, read_progress

        if (adapter / WEIGHTS).is_file() and (trained := read_progress(adapter / WEIGHTS)):
            return trained.prompt, trained.max_tokens
    return DEFAULT_PROMPT, DEFAULT_MAX_TOKENS
