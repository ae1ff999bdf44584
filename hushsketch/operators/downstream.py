"""Committed summaries, and their answers, for Flink code downstream of a sink."""

import hashlib
import os
import warnings
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from pyflink.common import Types
from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.table import StreamTableEnvironment, Table

from hushsketch.core.bounding_loss import BoundingWarning
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, check_confidence
from hushsketch.core.summary import Summary
from hushsketch.operators.bridge import java, read_sink
from hushsketch.operators.follower import Follower, Render, as_answers, as_summary
from hushsketch.operators.internals import collect_times_in_utc, java_peer, stream_environment_of
from hushsketch.operators.launch import Launch
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.reading.sinks import read
from hushsketch.summary.answer_table import COLUMN_TYPES
from hushsketch.summary.codec import decode
from hushsketch.summary.rows import answer_rows
from hushsketch.support.errors import JobError, QueryError
from hushsketch.transport.address import KafkaAddress, parse_address
from hushsketch.transport.topics import find_topic

Address = str | os.PathLike[str]

# SQL reserves the first three words.
_IN_SQL = {"start": "window_start", "end": "window_end", "value": "estimate", "predicted": "label"}


class Summarized:
    """What `summarize` returns: the job's sink, as streams for the same Flink job.

    They give all that the sink holds, earlier runs' summaries too, and each new one once it is
    published. If the job's input is bounded, they end after its last summary.
    """

    def __init__(
        self, env: StreamExecutionEnvironment, launch: Launch, releases: DataStream
    ) -> None:
        self._env = env
        self._launch = launch
        self._releases = releases

    @property
    def sink(self) -> str:
        """The address to which summaries are published, for `hs.read`."""
        return self._launch.sink

    def summaries(self, *, rollups: bool = False) -> DataStream:
        """A stream of `hs.Summary` objects, for Python functions.

        Args:
            rollups: Whether rollups come too, and not only windows.

        Example:
            handle.summaries().map(lambda summary: summary["pages"].norm("l2").value)
        """
        return _as_objects(self._follow(as_summary, rollups, "summaries"))

    def answers(
        self,
        t_env: StreamTableEnvironment,
        sketch: str,
        *questions: str,
        confidence: float = DEFAULT_CONFIDENCE,
        rollups: bool = False,
    ) -> Table:
        """A Table with a row for each summary and answer. `read_answers` lists its columns.

        Args:
            t_env: The table environment, made from the `env` that `summarize` was given.
            sketch: A sketch's name in the job.
            questions: As for `hushsketch query`; by default the sketch's usual ones.
            confidence: Of the intervals.
            rollups: Whether rollups are answered too, and not only windows.

        Raises:
            QueryError: The job has no such sketch, or it can't answer a question.

        Example:
            t_env.create_temporary_view("answers", handle.answers(t_env, "pages", "total"))
        """
        if not java_peer(_environment_of(t_env)).equals(java_peer(self._env)):
            raise JobError("t_env must be StreamTableEnvironment.create(env), of the same `env`")
        # A summary of no events, which goes nowhere, shows what the real ones can answer.
        design = self._launch.design
        trial = next(InlinePipeline(design, self._launch.clock).seal(), None)
        example = decode(trial.summary, design.attachments.__getitem__) if trial else None
        render = _answering(sketch, questions, confidence, example)
        answers = self._follow(render, rollups, _digest(sketch, questions))
        return _as_table(t_env, answers)

    def _follow(self, render: Render, rollups: bool, what: str) -> DataStream:
        launch = self._launch
        follower = Follower(launch.sink, render, rollups, "published", dict(launch.terms))
        return read_sink(self._env, follower, f"{launch.design.job.name}/{what}", self._releases)


def read_summaries(
    env: StreamExecutionEnvironment, sink: Address, *, follow: bool = True, rollups: bool = False
) -> DataStream:
    """A source of the `hs.Summary` objects in any job's sink.

    Args:
        env: The environment to add it to.
        sink: `kafka://HOST:PORT/TOPIC`, or a folder that every TaskManager sees.
        follow: Whether to wait for new summaries for ever, or end after those that are there.
        rollups: Whether rollups come too, and not only windows.

    Example:
        read_summaries(env, "pages-private").map(lambda summary: summary.end).print()
    """
    _latest(sink, follow)
    return _as_objects(_read(env, sink, as_summary, follow, rollups, "summaries"))


def read_answers(
    t_env: StreamTableEnvironment,
    sink: Address,
    sketch: str,
    *questions: str,
    confidence: float = DEFAULT_CONFIDENCE,
    follow: bool = True,
    rollups: bool = False,
) -> Table:
    """An insert-only Table of answers from any job's sink, a row for each summary and answer.

    Its columns are those of `hushsketch export`, of which four have other names: `job`,
    `window_start` and `window_end` (TIMESTAMP_LTZ, null if undated), `tier` (0 for a window),
    `sketch`, `asked`, `question`, a table's `key` and `measure`, `label` (a class), `estimate`,
    `low`, `high` (null for an open end), `confidence`, `kept` (always null) and `summary_id`.

    Args:
        t_env: The table environment to add it to.
        sink: `kafka://HOST:PORT/TOPIC`, or a folder that every TaskManager sees.
        sketch: A sketch's name in the job that published.
        questions: As for `hushsketch query`; by default the sketch's usual ones.
        confidence: Of the intervals.
        follow: Whether to wait for new summaries for ever, or end after those that are there.
        rollups: Whether rollups are answered too, and not only windows.

    Raises:
        QueryError: The sink's latest summary has no such sketch, or can't answer a question. If
            the sink is still empty, its first summary fails the Flink job with that message.

    Example:
        read_answers(t_env, "pages-private", "pages", "top:10", follow=False).execute().print()
    """
    env = _environment_of(t_env)
    render = _answering(sketch, questions, confidence, _latest(sink, follow))
    return _as_table(t_env, _read(env, sink, render, follow, rollups, _digest(sketch, questions)))


def _read(
    env: StreamExecutionEnvironment,
    sink: Address,
    render: Render,
    endless: bool,
    rollups: bool,
    what: str,
) -> DataStream:
    address = parse_address(sink)
    # Brokers and parent folders may change between a savepoint and its restore.
    name = address.name if isinstance(address, Path) else address.topic
    absolute = str(address.absolute() if isinstance(address, Path) else address)
    follower = Follower(absolute, render, rollups, "forever" if endless else "present")
    return read_sink(env, follower, f"sink/{name}/{what}")


def _latest(sink: Address, may_be_absent: bool) -> Summary | None:
    address = parse_address(sink)
    if may_be_absent and not _exists(address):
        return None
    summaries = read(sink)
    return summaries.latest() if summaries else None


def _exists(address: KafkaAddress | Path) -> bool:
    return address.exists() if isinstance(address, Path) else bool(find_topic(address, "sink"))


def _answering(
    sketch: str, questions: tuple[str, ...], confidence: float, example: Summary | None
) -> Render:
    check_confidence(confidence)
    if not all(isinstance(text, str) for text in (sketch, *questions)):
        raise QueryError('give the sketch and each question as text, such as "pages", "l2"')
    if example is not None:
        with warnings.catch_warnings(action="ignore", category=BoundingWarning):  # it has no units
            answer_rows(example, sketch, questions, confidence)
    return partial(as_answers, sketch, questions, confidence)


def _digest(sketch: str, questions: Sequence[str]) -> str:
    return "answers-" + hashlib.sha256("\0".join([sketch, *questions]).encode()).hexdigest()[:12]


def _environment_of(t_env: StreamTableEnvironment) -> StreamExecutionEnvironment:
    if not isinstance(t_env, StreamTableEnvironment):
        raise JobError("the first argument must be StreamTableEnvironment.create(env)")
    return stream_environment_of(t_env)


def _as_objects(pickles: DataStream) -> DataStream:
    pickled = Types.PICKLED_BYTE_ARRAY().get_java_type_info()
    return DataStream(java().Streams.retype(java_peer(pickles), pickled))


def _as_table(t_env: StreamTableEnvironment, answers: DataStream) -> Table:
    types = {str: Types.STRING, datetime: Types.INSTANT, int: Types.INT, float: Types.DOUBLE}
    names = [_IN_SQL.get(name, name) for name in COLUMN_TYPES]
    row = Types.ROW_NAMED(names, [types[kind]() for kind in COLUMN_TYPES.values()])
    rows = java().Streams.decodeAnswers(java_peer(answers), row.get_java_type_info())
    java().InstantPickler.register()
    collect_times_in_utc()
    return t_env.from_data_stream(DataStream(rows))
