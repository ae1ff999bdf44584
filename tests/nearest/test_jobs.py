"""Whole jobs: where candidates are kept, both engines, the tools, and stored files."""

import pickle
import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import hushsketch as hs
from hushsketch.reading import catalog
from hushsketch.transport import clients, topic_sink, topics
from hushsketch.transport.address import parse_address
from tests.jobs.support import (
    HOUR,
    NOISELESS,
    START,
    assert_same_state,
    hourly,
    in_process,
    job_file,
    write_lines,
)
from tests.nearest.support import (
    BY_USER,
    LABELS,
    VECTORS,
    candidates,
    nearest,
    stream,
    summarizer,
    theme_of,
)

GOLDEN = Path(__file__).parents[1] / "golden"
HOURS = [[900, 600], [900, 600], [900, 600, 1200], [900, 600, 1200]]


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HUSHSKETCH_STATE", str(tmp_path / "state"))
    records = [
        {"ts": int(START.timestamp()) + hour * HOUR, "x": x.round(3).tolist(), "user": user}
        for hour, sizes in enumerate(HOURS)
        for x, user in stream(sizes, hour // 2)[["x", "user"]].itertuples(index=False)
    ]
    source, sketch = write_lines(tmp_path / "in.jsonl", records), nearest("a.parquet", votes=4)
    candidates(tmp_path / "a.parquet")

    def written(sink="sink", **sections):
        settings = {"time": hourly(4, rollups=["2h"]), "sketches": {"t": sketch}, **sections}
        return job_file(tmp_path / f"{sink}.yaml", source, tmp_path / sink, **settings)

    return written


def themes(summary):
    return [theme_of(topic.labels[0]) for topic in summary["t"].topics(3)]


@pytest.mark.parametrize("is_large", [False, True])
def test_a_sink_holds_the_candidates_once(job, tmp_path, monkeypatch, is_large):
    monkeypatch.setattr(catalog, "_SMALL_SIZE", 0 if is_large else 100)
    in_process("run", job(), "--engine", "local")
    (tmp_path / "a.parquet").unlink()
    files, (attached,) = sorted(Path("sink").glob("*.hush")), Path("sink").glob("*.public")
    assert max(file.stat().st_size for file in files) < VECTORS.nbytes / 8
    summaries = hs.read("sink")
    summaries.latest().save("saved.hush")
    for summary in (
        summaries.latest(),
        summaries.rollups[0][1],
        summaries.between(summaries[2].start),
        pickle.loads(pickle.dumps(summaries[-1:]))[0],
        pickle.loads(pickle.dumps(hs.read("sink").latest())),
        [*islice(hs.follow("sink"), 4)][-1],
        hs.read("saved.hush").latest(),
        hs.Summaries.from_payloads(file.read_bytes() for file in [*files, attached]).latest(),
        hs.read(files[-1]).latest(),
    ):
        assert themes(summary) == [2, 0, 1]
    attached.write_bytes(attached.read_bytes()[:-1])
    assert hs.read("sink").latest()["t"].count().value == 2700
    with pytest.raises(hs.QueryError, match=attached.name):
        hs.read("sink").latest()["t"].top()
    assert themes(hs.read("saved.hush").latest()) == [2, 0, 1]
    candidates(tmp_path / "a.parquet")
    in_process("run", job(), "--engine", "local")
    assert themes(hs.read("sink").latest()) == [2, 0, 1]


@pytest.mark.kafka
def test_a_topic_holds_them_once_too(job, broker, topic, monkeypatch):
    monkeypatch.setattr(topic_sink, "_LARGEST_RECORD", 4000)
    sink, counts = broker.uri(topic), []
    for hours in 2, 4:
        in_process("run", job(time=hourly(hours)), "--sink", sink, "--engine", "local")
        with clients.admin(address := parse_address(f"{sink}.public"), "sink") as admin:
            counts += topics.log_ends(admin, topics.partitions_of(admin, address)).values()
    assert counts[0] == counts[1] > 1
    assert themes(hs.read(sink).latest()) == themes([*islice(hs.follow(sink), 4)][-1]) == [2, 0, 1]


def test_the_source_is_not_published_as_candidates(job, tmp_path):
    sketches = {"t": nearest("a.parquet", vector="vector")}
    path = job_file(tmp_path / "own.yaml", "a.parquet", "sink", sketches=sketches)
    assert "published whole" in in_process("run", path, "--engine", "local", status=2).stderr
    assert not Path("sink").exists()


def test_candidates_change_only_by_an_edit(job, tmp_path):
    in_process("run", job(time=hourly(2)), "--engine", "local")
    shutil.move("a.parquet", "old.parquet")
    candidates(tmp_path / "a.parquet", labels=[label.upper() for label in LABELS])
    refused = in_process("run", job(time=hourly(4)), "--engine", "local", status=2)
    assert "file of `candidates`" in refused.stderr
    edit = {"start": "2024-03-01T02:00:00Z", "sketches": {"t": nearest("a.parquet")}}
    sketches = {"t": nearest("old.parquet", votes=4)}
    in_process("run", job(time=hourly(4), sketches=sketches, edits=[edit]), "--engine", "local")
    summaries = hs.read("sink")
    assert [summaries[n]["t"].top(1)[0][0][:5] for n in (-1, 1)] == ["THEME", "theme"]
    in_process("report", "sink", "--output", "report.html")


@pytest.mark.flink
def test_flink_gives_the_local_engines_votes(job, tmp_path):
    privacy = {**NOISELESS, "unit": {"field": "user"}}
    sketches = {"t": nearest("a.parquet", votes=4, limit=8)}
    in_process("run", job("local", privacy=privacy, sketches=sketches), "--engine", "local")
    in_process("run", job(privacy=privacy, sketches=sketches))
    assert_same_state(tmp_path / "sink", tmp_path / "local")
    assert themes(hs.read("sink").latest()) == [2, 0, 1]


def test_totals_to_date_and_sliding_spans(job):
    privacy = {**BY_USER, "epsilon": 30}
    time = hourly(4, running="4h", sliding=["2h"])
    in_process("run", job(privacy=privacy, time=time), "--engine", "local")
    summaries = hs.read("sink")
    for span, sizes in (
        (summaries.between(end=summaries[2].end), [2700, 1800, 1200]),
        (summaries.rollups[0][1], [1800, 1200, 1200]),
    ):
        assert [each.size.value for each in span["t"].topics(3)] == pytest.approx(sizes, rel=0.15)


@pytest.mark.usefixtures("few_trials")
def test_the_tools(job, tmp_path):
    path = job(privacy={**BY_USER, "epsilon": 10})
    assert "one of 10 topics" in in_process("plan", path).stdout
    assert "votes:theme" in in_process("evaluate", path).stdout
    in_process("run", path, "--engine", "local")
    assert in_process("query", "sink", "t", "topics:3").stdout.count("topic:theme") == 3 * len(
        HOURS
    )
    moved = in_process("query", "sink", "t", "top:3", "--against", "previous").stdout
    assert moved.count("votes:") == moved.count("votes:theme2") == 3
    in_process("export", "sink", "--to", "rows.csv")
    assert "votes:theme" in (tmp_path / "rows.csv").read_text()
    in_process("report", "sink", "--output", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("Rose: <bdi>theme2") == 1 and "coordinate" not in page


def test_a_saved_summarizer_needs_no_file(tmp_path):
    sketch = nearest(path := candidates(tmp_path / "a.parquet"))
    first, second = (summarizer(sketch, stream([30, 20], seed)) for seed in (1, 2))
    first.save(tmp_path / "saved")
    candidates(path, np.roll(VECTORS, 1))
    restored = hs.Summarizer.restore(tmp_path / "saved").update(stream([10]))
    with pytest.raises(hs.JobError, match="differ in `sketches`"):
        restored.merge(summarizer(sketch, stream([1])))
    assert [each.size.value for each in restored.merge(second).release()["t"].topics(2)] == [70, 40]


def test_stored_files_open():
    first, second = (each["t"] for each in hs.read(GOLDEN / "nearest-v1"))
    assert [(label, round(votes.value)) for label, votes in second.top(2)] == [("b", 90), ("a", 30)]
    assert [round(each) for each in (second - first).votes().value] == [-30, 30]
    assert hs.read(GOLDEN / "nearest-v1.hush").latest()["t"].top(1)[0][0] == "b"
    restored = hs.Summarizer.restore(GOLDEN / "summarizer-v2-nearest.bin").release()["t"]
    assert restored.votes().value == pytest.approx([60, 60], abs=0.5)
