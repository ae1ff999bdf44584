"""`hushsketch kafka`: a local broker, until Ctrl-C."""

import argparse
import signal
import time
from pathlib import Path

from hushsketch.runtime.broker import LocalBroker
from hushsketch.support.errors import SetupError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, default=9092, metavar="N", help="default 9092; 0 picks a free port"
    )
    parser.add_argument(
        "--data", type=Path, metavar="FOLDER", help="keep topics here, to outlast the broker"
    )


def run(args: argparse.Namespace) -> int:
    # A shell starts background commands with SIGINT ignored, so it is set here as well.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with LocalBroker(args.port, data=args.data) as broker:
            fate = f"Topics are kept in {args.data}" if args.data else "Its topics go with it"
            print(f"Kafka is ready at {broker.uri('TOPIC')}")
            print(f"Ctrl-C stops it. {fate}.", flush=True)
            while broker.running:
                time.sleep(0.5)
    except KeyboardInterrupt:
        return 0
    raise SetupError("the Kafka broker was killed or ran out of memory; start it again")
