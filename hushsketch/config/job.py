"""The job file as a whole: a spec, and where it reads, runs and publishes."""

import os
from typing import Self

from pydantic import Field, model_validator

from hushsketch.config.account import AccountConfig
from hushsketch.config.spec import Spec
from hushsketch.config.time import Instant, Length
from hushsketch.core.settings import Section

# Releases wait in memory for their checkpoint, so a backlog goes out a part at a time.
WINDOWS_PER_CHECKPOINT = 128


class FlinkConfig(Section):
    parallelism: int = Field(default=1, ge=1, le=1024)
    """How many Flink subtasks read and sketch side by side. `--parallelism` overrides it."""
    checkpoint_interval: Length | None = None
    """The pause between checkpoints. A closed window is published after the next one. The default
    is a quarter of a window, but at least `500ms` and at most `5s`."""
    checkpoints: str | None = None
    """On a cluster, a private URI that every machine can write checkpoints to. The default is the
    cluster's own folder."""
    options: dict[str, str | int | float | bool] = Field(default_factory=dict)
    """Further Flink settings, which are passed on as they are. They appear in Flink's web
    interface, so put no secret here."""


class Job(Spec):
    source: str = Field(min_length=1)
    """Where records come from: `kafka://HOST:PORT/TOPIC`, or a file. Leave it out when you pass the
    records yourself, to `summarize` or a `Summarizer`."""
    source_cutover: Instant | None = None
    """Set this when you move a stopped job to another source topic. It is the start of the first
    window that the new topic supplies."""
    sink: str = Field(min_length=1)
    """Where summaries are published: `kafka://HOST:PORT/TOPIC`, or a folder."""
    account: AccountConfig | None = None
    """A total budget that this job shares with other jobs over the same people."""
    flink: FlinkConfig = FlinkConfig()
    """How the Flink engine runs. Nothing here affects what is published."""

    @property
    def source_topic(self) -> str | None:
        is_topic = self.source.lower().startswith("kafka:")
        return self.source.removesuffix("/").rpartition("/")[2] if is_topic else None

    @model_validator(mode="after")
    def _can_move(self) -> Self:
        if self.source_cutover and not (self.time and self.time.clock == "live"):
            raise ValueError("source_cutover: only a live job can move between topics; remove it")
        if self.source_cutover and self.source_cutover.tzinfo is None:
            raise ValueError("source_cutover: give its offset too, as in 2025-01-31T00:00:00Z")
        return self

    @model_validator(mode="after")
    def _has_avro_schema(self) -> Self:
        """Only a container file brings its own."""
        if self.input.format != "avro" or self.input.has_schema:
            return self
        could_be_file = "." in self.source or os.path.exists(self.source)  # noqa: PTH110
        if self.source_topic or not could_be_file:
            raise ValueError("input: `format: avro` needs `avro_schema`, `schemas` or `registry`")
        return self

    @model_validator(mode="after")
    def _knows_its_schema_ids(self) -> Self:
        given = self.input
        if given.names_apicurios_api and given.framed_by == "confluent":
            raise ValueError(
                "input.framing: Apicurio has two kinds of id; write `apicurio-global-id` or "
                "`apicurio-content-id`, whichever the producers' `apicurio.registry.use-id` says"
            )
        is_told = given.schema_ids or given.schemas or given.registry
        if given.is_framed and given.has_schema and not is_told:
            raise ValueError(
                "input.schema_ids: a value of another schema could be misread, and its private "
                "fields published as keys; list the ids that this schema was registered under. Or "
                "keep it and add `registry` or `schemas`, as a job that has run with `edits` must"
            )
        return self

    @model_validator(mode="after")
    def _keeps_up(self) -> Self:
        pause = self.flink.checkpoint_interval
        if (
            self.time
            and pause
            and 2 * pause.millis > WINDOWS_PER_CHECKPOINT * self.time.window.millis
        ):
            raise ValueError(
                f"flink.checkpoint_interval: publishing would fall behind; keep it within "
                f"{WINDOWS_PER_CHECKPOINT // 2} windows"
            )
        return self
