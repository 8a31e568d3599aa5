"""Flags that several commands share."""

import argparse

from capwap_eval._reader.loading import DEFAULT_READER, PRECISIONS

FORMATS = ("table", "json", "csv", "markdown")


class Once(argparse.Action):
    """argparse would silently keep only the last of two files."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: object, flag: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} was given twice. Give it once.")
        setattr(namespace, self.dest, value)


def add_reader_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reader")
    group.add_argument(
        "--reader", metavar="MODEL", help=f"a hub name, name@revision or folder (default: {DEFAULT_READER})"
    )
    group.add_argument("--device", help="cpu, cuda, cuda:N or mps (default: cuda where present)")
    group.add_argument(
        "--precision", choices=PRECISIONS, default="fp32", help="bf16 and fp16 are faster, and change a few answers"
    )


def add_format_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, default="table", help="what to print (default: table)")
