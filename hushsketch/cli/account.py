"""`hushsketch account`: what the jobs that share an account have spent and reserved."""

import argparse

from hushsketch.cli.terminal import print_json, print_table
from hushsketch.privacy.publication.account import Stake, totals
from hushsketch.support.errors import TransportError
from hushsketch.support.instants import BEGINNING, FOREVER, from_millis, iso
from hushsketch.support.text import printable
from hushsketch.transport.account_log import AccountLog


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("at", metavar="ACCOUNT", help="kafka://HOST:PORT/TOPIC, or a folder")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    with AccountLog(args.at) as log:
        account = log.read()
    if (terms := account.terms) is None:
        raise TransportError(f"no job has reserved anything at {args.at}; check `account.at`")
    jobs = [
        {"job": account.jobs[holder], "ledger": holder, **_fields(stake)}
        for holder, stakes in account.stakes.items()
        for stake in stakes
    ]
    sums = [_fields(stake) for stake in totals(account.stakes)]
    if args.json:
        total = {"epsilon": terms.epsilon, "delta": terms.delta, "periods": terms.periods}
        print_json(total | {"jobs": jobs, "spent": sums})
        return 0
    rows = [
        [row.get("job", "(all)"), row["start"], row["end"], row["epsilon"], f"{row['delta']:g}"]
        for row in (*jobs, *sums)
    ]
    title = f"At most epsilon {terms.epsilon:g} and delta {terms.delta:g} {terms.periods}"
    print_table(["job", "from", "until", "epsilon", "delta"], rows, printable(title), ["delta"])
    return 0


def _fields(stake: Stake) -> dict[str, object]:
    start, end = (None if t in (BEGINNING, FOREVER) else iso(from_millis(t)) for t in stake[:2])
    return {"start": start, "end": end, "epsilon": stake.epsilon, "delta": stake.delta}
