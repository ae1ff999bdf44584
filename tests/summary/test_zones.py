from dataclasses import replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import hushsketch as hs
from hushsketch.cli.main import main
from hushsketch.core.summary import encode
from hushsketch.summary.codec import decode
from tests.summary.published import payloads, write

BERLIN = ZoneInfo("Europe/Berlin")
SHORT_DAY = ("2025-03-30", "2025-03-31")  # of 23 hours


@pytest.fixture
def sink(tmp_path):
    """Berlin's days from 28 March, on which key "a" comes 30, 60, 90 and 120 times."""
    edges = [datetime(2025, 3, number, tzinfo=BERLIN) for number in (28, 29, 30, 31)]
    edges.append(datetime(2025, 4, 1, tzinfo=BERLIN))
    windows = [summary for summary in map(decode, payloads()) if not summary.tier]
    moved = (replace(each, start=edges[n], end=edges[n + 1]) for n, each in enumerate(windows))
    return write(tmp_path, map(encode, moved))


@pytest.mark.parametrize("zone", ["Europe/Berlin", BERLIN, pd.Timestamp(0, tz=BERLIN.key).tz])
def test_a_bare_date_is_read_in_the_zone(sink, zone):
    summaries = hs.read(sink)
    total = summaries.between(*SHORT_DAY, zone=zone)
    assert (total["items"].count("a").value, total.gaps) == (90, ())
    assert len(summaries.within(date(2025, 3, 29), datetime(2025, 3, 31), zone=zone)) == 2
    assert len(summaries.within("2025-03-29T00:00Z", zone=zone)) == 2  # an offset wins


def test_the_error_and_the_gap_warning_name_the_option(sink):
    summaries = hs.read(sink)
    with pytest.raises(hs.QueryError, match=r"widen it .*--zone.*zone="):
        summaries.between(*SHORT_DAY)
    with pytest.warns(hs.GapWarning, match=r"leave out .*--zone.*zone="):
        summaries.between("2025-03-29", "2025-03-31")
    with pytest.raises(hs.QueryError) as refusal:
        summaries.between("2025-03-30T00:00Z", "2025-03-31T00:00Z")
    assert "zone" not in str(refusal.value)


@pytest.mark.parametrize("zone", ["Berlin", "Europe", "", "../etc", 1])
def test_an_unknown_zone_is_refused(sink, zone):
    with pytest.raises(hs.QueryError, match="is no time zone; use a name like"):
        hs.read(sink).between(zone=zone)


@pytest.mark.parametrize("mode", [[], ["--each"], ["--latest"]])
def test_query_takes_a_zone(sink, capsys, mode):
    words = ["query", sink, "items", "count:a", "--from", SHORT_DAY[0], "--to", SHORT_DAY[1], *mode]
    assert main(words) == 2
    assert "--zone" in capsys.readouterr().err
    assert main([*words, "--zone", BERLIN.key]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[2:4] == ["count:a", "90"]


def test_report_takes_a_zone(sink, tmp_path, capsys):
    words = ["report", sink, "-o", str(tmp_path / "page.html"), "--show", "items", "total"]
    words += ["--from", SHORT_DAY[0], "--to", SHORT_DAY[1]]
    assert main(words) == 2
    assert "--zone" in capsys.readouterr().err
    assert main([*words, "--zone", BERLIN.key]) == 0
    assert "from 1 window" in capsys.readouterr().out
