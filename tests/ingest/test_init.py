import json
import re
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from hushsketch import JobError, Summarizer
from hushsketch.cli.main import main
from hushsketch.config.loading import load_job
from hushsketch.config.terms import state_terms_of
from hushsketch.ingest.files import check_file
from hushsketch.privacy.publication.design import Design
from hushsketch.support.instants import to_millis
from tests.ingest.reading import read

DAYS = [datetime(2024, 1, 1) + timedelta(hours=5 * n) for n in range(200)]


def drafted(path, records=None):
    """The draft must be a job that reads every record of its own sample."""
    output = path.with_name("job.yaml")
    assert main(["init", str(path), "-o", str(output)]) == 0
    job = load_job(output, unconfirmed=())
    Design.of(job)
    check_file(job.source, job)
    events, counts = read(path, job)
    assert counts == {"read": records or len(DAYS)}
    if job.time:
        assert all(to_millis(job.time.start) <= e["time"] < to_millis(job.time.end) for e in events)
    return job, output.read_text(encoding="utf-8")


def test_a_spreadsheets_export(write, capsys):
    lines = [f"{day:%d/%m/%Y %H:%M};{n % 50};p{n % 7};{n % 9},25" for n, day in enumerate(DAYS)]
    job, text = drafted(write("\n".join(["Shop;;;", "", "When;Customer ID;Item;Price", *lines])))
    assert (job.time.field, job.time.format) == ("When", "%d/%m/%Y %H:%M")
    assert job.input.decimal == ","
    assert {name: sketch.type for name, sketch in job.sketches.items()} == {
        "Item": "frequency",
        "Price": "workload",
    }
    assert job.privacy.unit.field == "Customer ID"
    assert {sketch.limit for sketch in job.sketches.values()} == {"auto"}
    listed = "privacy.unit, time.start, time.end, time.window, sketches.Price.attributes"
    assert f"\nunconfirmed: [{listed}]\n" in text
    assert "p3" not in text
    assert "confirm that they are public" in capsys.readouterr().err


def test_nested_json_with_vectors(write):
    records = [{"ts": 1_700_000_000 + n, "a": {"k": "x"}, "v": [n, 1, 2]} for n in range(200)]
    job, _ = drafted(write("\n".join(map(json.dumps, records)), "events.jsonl"))
    assert (job.time.field, job.sketches["a.k"].key, job.sketches["v"].dimension) == (
        "ts",
        "a.k",
        3,
    )


def test_parquet(tmp_path):
    pq.write_table(pa.table({"t": DAYS, "size": [1e-7] * 200}), tmp_path / "a.parquet")
    job, _ = drafted(tmp_path / "a.parquet")
    assert (job.time.field, list(job.sketches)) == ("t", ["size"])


def test_ambiguous_dates_and_numbers_are_left_to_the_user(write):
    job, text = drafted(write('day,k,n\n01/02/2024,a,"1,234"\n03/04/2024,b,"2,500"\n'), 2)
    assert (job.time, list(job.sketches)) == (None, ["k"])
    assert "day or month first" in text
    assert "# input: {decimal" in text


@pytest.mark.parametrize(
    "name", ["no", "a: b # c", "x\nsink: elsewhere", "😀\u2028{", "1e3", "null"]
)
def test_any_column_name_stays_text(write, name):
    record = json.dumps({name: "a", f"{name} 2": "b", f"{name} user": "c", f"{name} 3": 1})
    job, _ = drafted(write(record, "a b #1.jsonl"), 1)
    assert (job.sketches[name].key, job.sink) == (name, "a-b-1-private")


def test_the_draft_is_printed_and_never_overwrites(write, capsys):
    path = write("k\na\n")
    assert main(["init", str(path)]) == 0
    assert "type: frequency" in capsys.readouterr().out
    assert main(["init", str(path), "-o", str(path)]) == 2
    assert main(["init", str(write("k,n\n", "bare.csv"))]) == 2
    assert "no readable records" in capsys.readouterr().err
    assert path.read_text() == "k\na\n"


@pytest.fixture
def draft(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"u{n % 500},{n % 40},{n % 7}" for n in range(2000))
    drafted(write("\n".join(["user,price,size", *rows])), 2000)
    return tmp_path / "job.yaml"


def confirm(path):
    path.write_text(re.sub(r"(?m)^unconfirmed.*", "", path.read_text()))


@pytest.mark.parametrize(
    "command",
    [["run", "--engine", "local"], ["run"], ["submit", "--application"]],
)
def test_no_command_publishes_a_draft(draft, capsys, command):
    assert main([*command, str(draft)]) == 2
    assert "  sketches.price.attributes\n" in capsys.readouterr().err
    assert not (draft.parent / "data-private").exists()


def test_no_program_publishes_a_draft(draft):
    from hushsketch.operators import summarize

    for form in (draft, load_job(draft), yaml.safe_load(draft.read_text())):
        for publish in (Summarizer, lambda job: summarize(None, job)):
            with pytest.raises(JobError, match="delete `unconfirmed`"):
                publish(form)


@pytest.mark.usefixtures("few_trials")
def test_a_draft_is_planned_and_evaluated_and_runs_once_confirmed(draft):
    assert main(["plan", str(draft)]) == main(["evaluate", str(draft)]) == 0
    terms = state_terms_of(load_job(draft))
    confirm(draft)
    assert state_terms_of(load_job(draft)) == terms
    assert main(["run", str(draft), "--engine", "local"]) == 0


def test_a_marked_line_must_be_confirmed_once_it_is_in_force(draft):
    """Drafts of version 0.1 have only such marks."""
    confirm(draft)
    draft.write_text(re.sub(r"(?m)^  # ", "  ", draft.read_text().partition("  # points")[0]))
    assert load_job(draft).unconfirmed == ("sketches.size.attributes",)
    draft.write_text(draft.read_text().replace("# CONFIRM AS PUBLIC", ""))
    assert load_job(draft).unconfirmed == ()
