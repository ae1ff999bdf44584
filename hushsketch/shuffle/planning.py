"""From an organiser's wishes to a round."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import Field

from hushsketch.core.settings import Section
from hushsketch.runtime.embedding import TextEmbedder
from hushsketch.shuffle.layout import Layout
from hushsketch.shuffle.messages import envelope_bytes
from hushsketch.shuffle.noise_plan import plan_noise
from hushsketch.shuffle.round import Round, RoundTerms, describe_problem
from hushsketch.sketches.density.one_bit import one_bit_blueprint
from hushsketch.sketches.points.config import MAX_DIMENSION, LabelConfig
from hushsketch.support.errors import JobError

# A stock broker takes 1 MiB, which leaves room for the record's key.
_KAFKA_ENVELOPE_BYTES = 1_000_000
_IN_PROCESS_ENVELOPE_BYTES = 1 << 26


class _Features(Section):
    kernel: Literal["gaussian", "inner-product"]
    dimension: int = Field(ge=1, le=MAX_DIMENSION, strict=True)
    bandwidth: float = Field(1.0, ge=1e-18, le=1e18)
    features: int = Field(256, ge=32, le=65_536, multiple_of=32, strict=True)
    seed: int = Field(ge=0, lt=2**53, strict=True)


def plan_round(
    name: str,
    *,
    kernel: str,
    dimension: int,
    bandwidth: float | None = None,
    features: int | None = None,
    labels: Sequence[Any] | None = None,
    seed: int = 0,
    trust_shuffler: bool = False,
    model: TextEmbedder | None = None,
    **chosen: Any,
) -> Round:
    """docs/shuffle.md describes the settings. A round without `closes` is for one process.

    `chosen` are the `RoundTerms`, of which `epsilon`, `delta` and `min_clients` are required.
    """
    closes = chosen.get("closes")
    if closes is not None and (chosen.get("analyzer_key") is None) != trust_shuffler:
        raise JobError(
            "give either `analyzer_key`, or `trust_shuffler` to let the shuffler read messages"
        )
    own = {"bandwidth": bandwidth, "features": features}
    given = {setting: value for setting, value in own.items() if value is not None}
    if kernel == "inner-product" and given:
        raise JobError(f"`inner-product` has no `{next(iter(given))}`; drop the setting")
    if model and model.dimension != dimension:
        raise JobError(f"{model.model} has dimension {model.dimension}; give that as `dimension`")
    try:
        shape = _Features.model_validate(dict(given, kernel=kernel, dimension=dimension, seed=seed))
        blueprint = one_bit_blueprint(**shape.model_dump(), labels=_classes(labels))
        opens = chosen.get("opens") or (closes and datetime.now(UTC))
        terms = RoundTerms.model_validate({**chosen, "name": name, "opens": opens})
        noise = plan_noise(terms.epsilon, terms.delta, terms.population(Layout(blueprint.params)))
        density = {**blueprint.params, **({"model": model.record} if model else {})}
        planned = {"density": density, "noise_mean": noise.mean, "noise_room": noise.room}
        round = Round.model_validate(terms.model_dump() | planned)
    except ValueError as error:
        raise JobError(describe_problem(error)) from None
    _require_fit(round)
    return round


def _classes(labels: Sequence[Any] | None) -> tuple[Any, ...] | None:
    if labels is None:
        return None
    values = labels.tolist() if hasattr(labels, "tolist") else labels
    try:
        return tuple(LabelConfig.model_validate({"field": "label", "values": values}).values)
    except ValueError:
        raise ValueError("`labels` must list 1 to 4,096 distinct texts or numbers") from None


def _require_fit(round: Round) -> None:
    limit = _KAFKA_ENVELOPE_BYTES if round.closes else _IN_PROCESS_ENVELOPE_BYTES
    if envelope_bytes(round) > limit:
        holder = "a Kafka record" if round.closes else "an envelope"
        raise JobError(
            f"each client would send {envelope_bytes(round):,} bytes, and {holder} holds "
            f"{limit:,}; spread the noise over more clients, raise epsilon, or use fewer features "
            "or labels"
        )
