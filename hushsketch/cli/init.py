"""`hushsketch init`: drafts a job file from a sample."""

import argparse
import sys
from pathlib import Path

from pydantic import ValidationError

from hushsketch.cli.terminal import reading_progress, remark
from hushsketch.config.input import InputConfig
from hushsketch.support.errors import JobError
from hushsketch.transport.address import parse_address


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="SOURCE", help="a file, a folder or kafka://HOST:PORT/TOPIC"
    )
    parser.add_argument("--registry", metavar="URL", help="the topic's Schema Registry")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="JOB", help="a new file for the draft (default: print)"
    )


def run(args: argparse.Namespace) -> int:
    from hushsketch.tools.init.draft import draft_job  # --help needs no numba

    if args.output and args.output.exists():
        raise JobError(f"{args.output} already exists; remove it, or choose another name")
    source = parse_address(args.file)
    with reading_progress() as reach:
        if isinstance(source, Path):
            draft = draft_job(source, reach).encode()
        else:
            from hushsketch.tools.init.topic import draft_for_topic

            draft = draft_for_topic(source, _input_with(args.registry)).encode()
    if args.output:
        args.output.write_bytes(draft)
        remark(f"wrote {args.output}; edit it, then see what it would cost with `hushsketch plan`")
    else:
        sys.stdout.buffer.write(draft)
        sys.stdout.flush()
    remark(
        "the settings under `unconfirmed` come from your private data; the job won't run until you "
        "confirm that they are public, or replace them, and delete that line"
    )
    return 0


def _input_with(registry: str | None) -> InputConfig:
    try:
        return InputConfig(registry=registry)
    except ValidationError as error:
        raise JobError(f"--registry: {error.errors()[0]['ctx']['error']}") from None
