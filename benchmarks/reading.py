"""What a question costs, from a cold process, in a sink of 10 hourly windows and of 10,000."""

import argparse
import hashlib
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.streams import Stream
from hushsketch.cli.terminal import print_table
from hushsketch.config.loading import load_job
from hushsketch.jobs.run import run_job
from hushsketch.privacy.publication.claims import Claim, Release
from hushsketch.runtime.broker import LocalBroker
from hushsketch.support.instants import from_millis, iso
from hushsketch.transport import clients, ledger_format, topics
from hushsketch.transport.address import parse_address
from hushsketch.transport.sink import window_name
from hushsketch.transport.summary_files import SUFFIX

HOUR = 3_600_000
START = 1_735_689_600_000  # 2025-01-01


def one_summary(scratch: Path) -> bytes:
    data, sink = scratch / "events.jsonl", scratch / "one"
    Stream(100_000).write(data)
    job = {"name": "reading", "privacy": {"epsilon": 1, "delta": 1e-6, "unit": "event"}}
    job["sketches"] = {"items": {"type": "frequency", "key": "item"}}
    run_job(load_job(job, source=data, sink=str(sink)), "local")
    return next(sink.glob(f"*{SUFFIX}")).read_bytes()


def releases(summary: bytes, windows: int) -> Iterator[Release]:
    """The same arrays under each window's dates, since a job would take an hour to make them."""
    end = 10 + struct.unpack_from("<I", summary, 6)[0]
    header = json.loads(summary[10:end])
    for start in range(START, START + windows * HOUR, HOUR):
        text = json.dumps(header | {"start": start, "end": start + HOUR}).encode()
        body = summary[:6] + struct.pack("<I", len(text)) + text + summary[end:-32]
        claim = Claim(0, start, start + HOUR, os.urandom(16).hex(), os.urandom(16).hex(), None)
        yield Release(claim, body + hashlib.sha256(body).digest())


def fill_folder(folder: Path, made: Iterator[Release]) -> str:
    folder.mkdir()
    for release in made:
        (folder / (window_name(release.claim) + SUFFIX)).write_bytes(release.summary)
    return str(folder)


def fill_topic(uri: str, made: Iterator[Release]) -> str:
    """As a job does, with a batch for each record, but without waiting for the disk."""
    address, ledger = parse_address(uri), parse_address(f"{uri}.ledger")
    for each in (address, ledger):
        topics.ensure_topic(each, "sink")
    with clients.producer(address, "sink") as producer:
        for release in made:
            producer.send(ledger.topic, ledger_format.encode(release.claim))
            producer.send(address.topic, release.summary, window_name(release.claim).encode()).get()
    return uri


def cost(arguments: Sequence[str], repeats: int) -> tuple[float, int]:
    """The median CPU-seconds, and the peak in MB."""
    # A child's peak starts from its parent's size, so a small parent goes between.
    meter = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3])"
    )
    command = [sys.executable, "-S", "-c", meter, sys.executable, *arguments]
    runs = [list(map(float, subprocess.check_output(command).split())) for _ in range(repeats)]
    seconds = statistics.median(user + system for user, system, _ in runs)
    return round(seconds, 2), round(max(kilobytes for *_, kilobytes in runs) / 1000)


def questions(sink: str, windows: int, page: Path) -> dict[str, list[str]]:
    """Both sinks are asked for as many windows, which lie a third of the way in."""
    first = START + (windows - 10) // 3 * HOUR
    start, end = (iso(from_millis(first + hours * HOUR)) for hours in (0, 10))
    query, report = (["-m", "hushsketch", name, sink] for name in ("query", "report"))
    read = f"import hushsketch as hs; hs.read({sink!r})"
    return {
        "query --latest": [*query, "items", "l2", "--latest"],
        "query, 10 windows": [*query, "items", "total", "--from", start, "--to", end],
        "latest()": ["-c", f"{read}.latest()['items'].norm('l2')"],
        "between(), 10 windows": ["-c", f"{read}.between({start!r}, {end!r})['items'].total()"],
        "report, 10 windows": [*report, "-o", str(page), "--from", start, "--to", end],
        "report": [*report, "-o", str(page)],
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=10_000, help="in the larger sink")
    sizes, rows = (10, parser.parse_args(argv).windows), dict[tuple[str, str], list[float]]()
    with tempfile.TemporaryDirectory() as name, LocalBroker() as broker:
        scratch = Path(name)
        summary = one_summary(scratch)
        for size in sizes:
            sinks = {
                "folder": fill_folder(scratch / str(size), releases(summary, size)),
                "topic": fill_topic(broker.uri(f"windows-{size}"), releases(summary, size)),
            }
            for kind, sink in sinks.items():
                for question, arguments in questions(sink, size, scratch / "page.html").items():
                    repeats = 1 if question == "report" else 3
                    rows.setdefault((kind, question), []).extend(cost(arguments, repeats))
    headers = [f"{unit} at {size:,}" for size in sizes for unit in ("CPU-s", "MB")]
    title = f"A summary takes {len(summary) // 1000} kB."
    print_table(["sink", "question", *headers], [(*key, *row) for key, row in rows.items()], title)


if __name__ == "__main__":
    main()
