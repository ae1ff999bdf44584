"""The `workload` sketch's section of the job file."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, GetPydanticSchema, field_validator, model_validator

from hushsketch.core.columns import Column
from hushsketch.core.settings import ALWAYS, FieldName, SketchBudget, SketchConfig
from hushsketch.core.sketch import Blueprint
from hushsketch.sketches.workload.attribute_config import AttributeConfig
from hushsketch.sketches.workload.domain import MAX_CELLS, Domain
from hushsketch.sketches.workload.planning.choice import choose
from hushsketch.sketches.workload.planning.residuals import best_union
from hushsketch.sketches.workload.queries import Workload
from hushsketch.sketches.workload.query_config import SHORTHANDS, QueriesConfig
from hushsketch.sketches.workload.sketch import keeps_tables
from hushsketch.sketches.workload.strategies import Constants, describe_strategy
from hushsketch.sketches.workload.tables.queries import load_queries

_MAX_HISTOGRAM_ATTRIBUTES = 12

# `json_schema_input_type` would say this, but before pydantic 2.12 it can't name a model.
_OR_SHORTHAND = GetPydanticSchema(
    get_pydantic_json_schema=lambda schema, handler: {
        "anyOf": [{"enum": list(SHORTHANDS), "type": "string"}, handler(schema)]
    }
)


class WorkloadConfig(SketchConfig):
    """The settings of a `workload` sketch: a batch of counting queries, planned together."""

    TERMS = {"attributes": ALWAYS, "queries": ALWAYS, "strategy": "auto"}

    type: Literal["workload"] = "workload"
    attributes: dict[FieldName, AttributeConfig] = Field(min_length=1, max_length=256)
    """The fields to count by. Each combination of their bins and categories is a cell."""
    queries: Annotated[QueriesConfig, _OR_SHORTHAND]
    """The counts to answer. Write `ranges`, `prefixes`, `marginals` or `cells`, or a mapping that
    mixes several kinds."""
    strategy: Literal[
        "auto", "per-cell", "per-query", "orthogonal", "tree", "optimised", "residual"
    ] = "auto"
    """Which sums are measured with noise. `auto` takes whichever gives the queries the least noise,
    or `residual` if there are too many cells for the others."""

    @field_validator("queries", mode="before")
    @classmethod
    def _spelt_out(cls, queries: object) -> object:
        if isinstance(queries, str) and queries in SHORTHANDS:
            return SHORTHANDS[queries]
        if isinstance(queries, str | list):
            raise ValueError(
                f"must be one of {', '.join(SHORTHANDS)}, or a mapping such as "
                "{matrix: [[1, 1, 0], [0, 1, 1]]} or {filters: {NAME: FILTER}}"
            )
        return queries

    @model_validator(mode="after")
    def _queries_fit(self) -> Self:
        self._params()
        return self

    def columns(self) -> dict[str, Column]:
        return {name: attribute.column(name) for name, attribute in self.attributes.items()}

    def blueprint(self, allowance: SketchBudget) -> Blueprint:
        params, constants = self._params(), Constants()
        if keeps_tables(params):
            domain = Domain.load(params["attributes"])
            blocks = load_queries(domain, params["queries"])
            union = best_union(blocks, domain.shape, allowance.pure)
            params["strategy"] = {"name": "residual", **union.describe(constants)}
            return Blueprint("workload", params, constants)
        if self.queries.matrix:
            matrix = np.array(self.queries.matrix)
            constants["queries"] = matrix if (matrix % 1).any() else matrix.astype(np.int64)
        name, strategy = choose(
            Workload.load(params, constants),
            self.strategy,
            allowance.pure,
            lambda bound: allowance.noise(bound).variance,
        )
        params["strategy"] = {"name": name, **describe_strategy(strategy, constants)}
        return Blueprint("workload", params, constants)

    def _params(self) -> dict[str, Any]:
        attributes = [attribute.describe(name) for name, attribute in self.attributes.items()]
        domain = Domain.load(attributes)
        wide = len(attributes) > _MAX_HISTOGRAM_ATTRIBUTES
        for_cells = self.queries.matrix or self.queries.cells
        too_large = self.strategy == "auto" and not for_cells and (wide or domain.cells > MAX_CELLS)
        if too_large or self.strategy == "residual":
            queries = self.queries.describe_tables(domain)
            return {"version": 2, "attributes": attributes, "queries": queries}
        if wide:
            raise ValueError(
                f"attributes: a histogram has at most {_MAX_HISTOGRAM_ATTRIBUTES}; drop some, or "
                "ask for `marginals` without `matrix`, `cells` or `strategy`"
            )
        return {"attributes": attributes, "queries": self.queries.describe(domain)}
