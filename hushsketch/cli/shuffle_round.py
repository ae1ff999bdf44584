"""The steps of a round over Kafka: `keygen`, `round`, `shuffler`, `send` and `analyzer`."""

import argparse
from datetime import datetime

from hushsketch import shuffle
from hushsketch.cli.shuffle_topics import add_model_argument
from hushsketch.cli.terminal import print_json, print_table, progress, remark
from hushsketch.summary.spans import read_range
from hushsketch.support.durations import Duration
from hushsketch.support.errors import InputError, JobError
from hushsketch.support.instants import from_millis, iso, now_millis

_TOPIC = "kafka://HOST:PORT/TOPIC"
_CLIENTS_TOPIC = f"the clients' topic: {_TOPIC}"
_SHUFFLED_TOPIC = f"the topic of shuffled messages: {_TOPIC}"


def _keygen_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="where to write the private key")


def _keygen(args: argparse.Namespace) -> int:
    print(shuffle.create_key(args.file))
    return 0


def _round_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="shown in the summary")
    add("--kernel", required=True, choices=("gaussian", "inner-product"))
    add("--dimension", type=int, required=True, metavar="N")
    add("--bandwidth", type=float, metavar="H", help="gaussian only (default: 1)")
    add("--features", type=int, metavar="N", help="gaussian only: a multiple of 32 (default: 256)")
    add("--labels", nargs="+", metavar="CLASS", help="the public list of classes")
    add("--seed", type=int, default=0, metavar="N", help="of the public features, not the noise")
    add(
        "--model",
        nargs="?",
        const="",
        metavar="NAME",
        help="record the text model that clients must use; without NAME, the usual one",
    )
    add("--sketch", default="density", metavar="NAME", help="default: %(default)s")
    add("--epsilon", type=float, required=True, metavar="E")
    add("--delta", type=float, required=True, metavar="D")
    add("--min-clients", type=int, required=True, metavar="N", help="how many share the noise")
    add("--colluders", type=int, default=0, metavar="N", help="how many may hold theirs back")
    add("--top-up", action="store_true", help="if too few come, the shuffler adds the noise")
    add("--opens", metavar="T", help="an ISO 8601 time (default: now)")
    add("--closes", required=True, metavar="T", help="a time, or a length from now such as 1h")
    add("--shuffler-key", required=True, metavar="HEX", help="as keygen printed it")
    content = parser.add_mutually_exclusive_group(required=True)
    content.add_argument("--analyzer-key", metavar="HEX", help="as keygen printed it")
    content.add_argument(
        "--trust-shuffler", action="store_true", help="let the shuffler read clients' messages"
    )


def _round(args: argparse.Namespace) -> int:
    from hushsketch.shuffle.messages import envelope_bytes

    settings = {name: value for name, value in vars(args).items() if name not in ("run", "step")}
    settings.update(opens=_moment("opens", args.opens), closes=_moment("closes", args.closes))
    settings["model"] = None if args.model is None else shuffle.TextEmbedder(args.model)
    round = shuffle.plan_round(**settings)
    print(round.to_json(), end="")
    error = (round.noise_mean * round.min_clients / round.cells) ** 0.5
    remark(
        f"each client sends {round.slots:,} messages in {envelope_bytes(round):,} bytes; with "
        f"{round.min_clients:,} clients, each of {round.cells:,} counts is off by about {error:.0f}"
    )
    return 0


def _moment(name: str, text: str | None) -> datetime | None:
    try:
        return from_millis(now_millis() + Duration.parse(text).millis)
    except ValueError:
        pass
    try:
        return read_range(text, None)[0]
    except ValueError:
        raise JobError(f"--{name}: write a time such as 2030-01-01T12:00Z, or 30m or 1d") from None


def _round_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("round", metavar="ROUND", help="the file that `shuffle round` printed")


def _shuffler_arguments(parser: argparse.ArgumentParser) -> None:
    _round_argument(parser)
    add = parser.add_argument
    add("--source", required=True, metavar="URI", help=_CLIENTS_TOPIC)
    add("--sink", required=True, metavar="URI", help=_SHUFFLED_TOPIC)
    add("--key", required=True, metavar="FILE", help="the shuffler's private key")
    add("--state", required=True, metavar="FOLDER", help="kept across restarts")
    add("--json", action="store_true", help="print the counts as one JSON object")


def _shuffler(args: argparse.Namespace) -> int:
    from hushsketch.shuffle.analyzer import require_output
    from hushsketch.shuffle.service import run_shuffler, window

    round = shuffle.Round.load(args.round)
    with progress(f"Taking envelopes until {iso(from_millis(window(round)[1]))}"):
        report = run_shuffler(round, args.source, args.sink, args.state, args.key)
    counts = {verdict.value: count for verdict, count in report.verdicts.items()}
    if args.json:
        print_json(counts)
    else:
        print_table(("envelopes", "count"), counts.items())
    if report.sent is None:
        remark("an earlier run sent this round's output, so nothing more was sent")
        return 0
    require_output(round, report.sent)
    added = report.sent.envelopes - report.sent.clients
    topped_up = f", and the noise of {added:,} more" if added else ""
    remark(f"sent the messages of {report.sent.clients:,} clients{topped_up}")
    return 0


def _send_arguments(parser: argparse.ArgumentParser) -> None:
    _round_argument(parser)
    parser.add_argument("--to", required=True, metavar="URI", help=_CLIENTS_TOPIC)
    parser.add_argument("--client", required=True, metavar="ID", help="one envelope counts per id")
    content = parser.add_mutually_exclusive_group(required=True)
    content.add_argument("--vector", metavar="X,Y,...", help="write --vector=-1,2 for a minus sign")
    content.add_argument("--text", help="embed this text, and send its vector")
    parser.add_argument("--label", metavar="CLASS")
    add_model_argument(parser)


def _send(args: argparse.Namespace) -> int:
    from hushsketch.shuffle.service import send_envelopes, window

    round = shuffle.Round.load(args.round)
    if now_millis() >= (closes := window(round)[1]):
        raise InputError(f"this round closed at {iso(from_millis(closes))}; wait for the next")
    if args.text is None:
        vector = args.vector.strip(" []").split(",")
    else:
        vector = shuffle.TextEmbedder.recorded(round.text_model, args.model).embed([args.text])[0]
    send_envelopes(
        args.to, [(args.client, shuffle.make_envelope(round, args.client, vector, args.label))]
    )
    return 0


def _analyzer_arguments(parser: argparse.ArgumentParser) -> None:
    _round_argument(parser)
    add = parser.add_argument
    add("--source", required=True, metavar="URI", help=_SHUFFLED_TOPIC)
    add("--sink", required=True, metavar="URI", help=f"for the summary: {_TOPIC}, or a folder")
    add("--key", metavar="FILE", help="the analyzer's private key")
    add("--parallelism", type=int, default=1, metavar="N", help="how many workers decrypt")
    add(
        "--wait",
        type=float,
        default=3600,
        metavar="SECONDS",
        help="for the shuffler, after the deadline (default: %(default)s)",
    )


def _analyzer(args: argparse.Namespace) -> int:
    from hushsketch.shuffle.flink_job import run_analyzer

    round = shuffle.Round.load(args.round)
    with progress("Awaiting and counting the shuffled messages"):
        report = run_analyzer(round, args.source, args.sink, args.key, args.parallelism, args.wait)
    remark(
        f"published the summary of {report.clients:,} clients to {args.sink}; "
        f"{report.unreadable:,} unreadable messages were dropped"
    )
    return 0


STEPS = {
    "keygen": (
        "make a shuffler's or an analyzer's key, and print its public half",
        _keygen_arguments,
        _keygen,
    ),
    "round": ("plan a round, and print its public file", _round_arguments, _round),
    "shuffler": (
        "take envelopes until the deadline, and pass their messages on once",
        _shuffler_arguments,
        _shuffler,
    ),
    "send": ("send one client's envelope", _send_arguments, _send),
    "analyzer": (
        "count the shuffled messages on Flink, and publish a summary",
        _analyzer_arguments,
        _analyzer,
    ),
}
