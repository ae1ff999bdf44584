"""hushsketch prepare [PART ...]"""

import argparse
import os
import shutil
from pathlib import Path

from hushsketch.cli.terminal import progress
from hushsketch.runtime.cache import cache_dir
from hushsketch.runtime.jars import jars
from hushsketch.support.errors import SetupError, os_errors_as

_PACKAGE = Path(__file__).parents[1]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "parts",
        metavar="PART",
        nargs="*",
        type=_part,
        help="kernels and java (the default), broker (its jars) or s3 (Flink's plugin)",
    )


def run(args: argparse.Namespace) -> int:
    for name in args.parts or ("java", "kernels"):
        with progress(f"Preparing {name}"):
            folder = _PARTS[name]()
        print(f"{name}: ready in {folder}")
    return 0


def _part(name: str) -> str:
    if name not in _PARTS:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(_PARTS)}")
    return name


def _kernels() -> Path:
    from hushsketch.tools.warm_up import warm_up

    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or _PACKAGE).absolute()
    if not os.access(next(p for p in (folder, *folder.parents) if p.exists()), os.W_OK):
        raise SetupError(
            f"can't store kernels in {folder}; run this as the user who installed hushsketch, "
            "or set NUMBA_CACHE_DIR to a folder that you can write to"
        )
    warm_up()
    return folder


def _java() -> Path:
    from hushsketch.operators.build import kafka_jars

    kafka_jars()
    return cache_dir()


def _broker() -> Path:
    jars("broker")
    return cache_dir()


def _s3() -> Path:
    from hushsketch.operators.build import flink_home, installed_series

    folder = flink_home() / "plugins" / "s3-fs-presto"
    cure = "run this as the user who installed Flink"
    with os_errors_as(SetupError, f"can't write to {folder}", cure):
        folder.mkdir(exist_ok=True)
        for jar in jars(f"s3-{installed_series()}"):
            shutil.copy(jar, folder)
    return folder


_PARTS = {"kernels": _kernels, "java": _java, "broker": _broker, "s3": _s3}
