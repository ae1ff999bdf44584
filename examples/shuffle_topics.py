"""Find what people are writing about, over a real Kafka broker and Flink, without reading a text.

    pip install '.[text]'  # in a clone of this repository
    python examples/shuffle_topics.py

Every party runs here in turn. In earnest, the shuffler and the analyzer belong to organisations
that don't share their keys, and each client runs on its own device.
"""

import argparse
import random
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import hushsketch as hs
from hushsketch.shuffle import (
    TextEmbedder,
    create_key,
    decode_topics,
    make_envelope,
    open_round,
    plan_round,
    run_analyzer,
    run_shuffler,
    send_envelopes,
)
from hushsketch.testing import LocalBroker

VOCABULARY = """
    airport allergy baking bicycle budget chess coffee concert dentist election fever football
    gardening guitar headache homework insomnia insurance library mortgage museum painting
    pregnancy rain recipe salary sleep software swimming taxes tired traffic vaccine wedding
""".split()  # noqa: SIM905
ON_TOPIC = (
    ("I can't fall asleep", "I lie awake for hours", "I wake at three", "I barely slept"),
    ("every night", "since Monday", "again", "this whole month"),
    ("and I'm exhausted.", "and pills don't help.", "and I doze off at work."),
)
OFF_TOPIC = ("My bike has a flat tyre.", "The rent went up.", "We lost the match on penalties.")


def invented_texts(count: int) -> list[str]:
    on_topic = [" ".join(map(random.choice, ON_TOPIC)) for _ in range(count * 4 // 5)]
    return on_topic + random.choices(OFF_TOPIC, k=count - len(on_topic))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=90, help="how long the round stays open")
    parser.add_argument("--model", help="a Hugging Face name, or a folder")
    args = parser.parse_args(argv)
    embedder = TextEmbedder(args.model)

    with tempfile.TemporaryDirectory() as scratch, LocalBroker() as broker:
        shuffler_key, analyzer_key = Path(scratch, "shuffler.pem"), Path(scratch, "analyzer.pem")
        envelopes, shuffled, summaries = map(broker.uri, ("envelopes", "shuffled", "summaries"))
        round = plan_round(
            "diaries",
            kernel="inner-product",
            dimension=embedder.dimension,
            model=embedder,
            epsilon=3.2,
            delta=1e-6,
            min_clients=args.clients,
            closes=datetime.now(UTC) + timedelta(seconds=args.seconds),
            shuffler_key=create_key(shuffler_key),
            analyzer_key=create_key(analyzer_key),
        )
        open_round(round, envelopes)

        print(f"{args.clients} clients each send {round.slots:,} encrypted messages", flush=True)
        vectors = embedder.embed(invented_texts(args.clients))
        clients = {f"client-{number}": vector for number, vector in enumerate(vectors)}
        sealed = ((name, make_envelope(round, name, vector)) for name, vector in clients.items())
        send_envelopes(envelopes, sealed)

        print(f"The shuffler waits until {round.closes:%H:%M:%S} UTC", flush=True)
        report = run_shuffler(round, envelopes, shuffled, Path(scratch, "state"), shuffler_key)
        print(", ".join(f"{count} {verdict}" for verdict, count in report.verdicts.items()))
        if report.sent.envelopes == 0:
            raise SystemExit("Too few came in time, so nothing was passed on. Raise --seconds.")

        print("The analyzer decrypts and counts on Flink", flush=True)
        run_analyzer(round, shuffled, summaries, analyzer_key, parallelism=2)
        summary = hs.read(summaries).latest()

    print(f"Topics, at {summary.guarantee}:")
    for term, density in decode_topics(summary["density"], VOCABULARY, 3, embedder=embedder):
        print(f"  {term:<10} {density}")


if __name__ == "__main__":
    main()
