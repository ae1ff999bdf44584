"""G = W'W for queries W along one axis. A strategy's total variance is the trace of G C."""

import hashlib
from collections.abc import Hashable, Mapping
from functools import cached_property

import numpy as np

from hushsketch.sketches.workload.planning.orthogonal import number_rows
from hushsketch.sketches.workload.planning.reproducible import matmul
from hushsketch.sketches.workload.queries import Boxes, Workload
from hushsketch.sketches.workload.spans import Floats, SpanKind
from hushsketch.sketches.workload.strategies import Identity, Strategy, Tree
from hushsketch.sketches.workload.strategies.tree import runs_of


class Gram:
    """Of weighted families of intervals, and of listed rows.

    Cells i <= j share rising[i] * falling[j] intervals of a family, so running sums stand in
    for the matrix.
    """

    def __init__(
        self, size: int, spans: Mapping[SpanKind, float], rows: Floats | None = None
    ) -> None:
        self.size, self._rows = size, rows
        self.only_totals = set(spans) == {"total"} and rows is None
        self.only_cells = set(spans) == {"cells"} and rows is None
        self._spans = sorted(spans.items())
        self._own = spans.get("cells", 0.0)
        ones, upward = np.ones((size, 1)), np.arange(1.0, size + 1)[:, None]
        counts: dict[SpanKind, tuple[Floats, Floats]] = {
            "total": (ones, ones),
            "prefixes": (ones, upward[::-1]),
            "ranges": (upward, upward[::-1]),
        }
        self._families = [(spans[k] * up, down) for k, (up, down) in counts.items() if k in spans]

    @property
    def fingerprint(self) -> Hashable:
        rows = None if self._rows is None else np.ascontiguousarray(self._rows, np.float64)
        return self.size, *self._spans, rows is not None and hashlib.sha256(rows.data).digest()

    @classmethod
    def along(cls, workload: Workload, axis: int) -> "Gram":
        """What one attribute's strategy faces if the others are measured cell by cell."""
        shape = workload.domain.shape
        spans: dict[SpanKind, float] = {}
        rows = []
        for block in workload.blocks:
            if isinstance(block, Boxes):
                weight = 1.0
                for other in block.spans[:axis] + block.spans[axis + 1 :]:
                    weight *= other.lengths().sum()
                kind = block.spans[axis].kind
                spans[kind] = spans.get(kind, 0.0) + weight
            else:
                lines = np.moveaxis(block.weights.reshape(-1, *shape), axis + 1, -1)
                lines = lines[lines.any(axis=-1)]
                # A filter repeats one line many times.
                _, first, repeats = np.unique(
                    number_rows(lines), return_index=True, return_counts=True
                )
                rows.append(lines[first] * np.sqrt(repeats)[:, None])
        return cls(shape[axis], spans, np.vstack(rows) if rows else None)

    @cached_property
    def diagonal(self) -> Floats:
        diagonal = np.full(self.size, self._own)
        for rising, falling in self._families:
            diagonal += (rising * falling)[:, 0]
        return diagonal if self._rows is None else diagonal + (self._rows * self._rows).sum(axis=0)

    @property
    def listed_rows(self) -> int:
        return 0 if self._rows is None else len(self._rows)

    def times(self, rows: Floats) -> Floats:
        """rows G, with the same bits on every machine."""
        product = self._own * rows
        for rising, falling in self._families:
            before = np.cumsum(rows * rising.T, axis=1)
            through = np.cumsum(rows * falling.T, axis=1)
            product += falling.T * before + rising.T * (through[:, -1:] - through)
        if self._rows is None:
            return product
        if 2 * len(self._rows) < self.size:
            return product + matmul(matmul(rows, self._rows.T), self._rows)
        return product + matmul(rows, self._dense)

    def variance(self, strategy: Strategy) -> float:
        """The trace of G C, per unit of noise."""
        trace = float(self.diagonal.sum())
        if isinstance(strategy, Identity):
            return trace
        if isinstance(strategy, Tree):
            explained = sum(self._within_runs(gain, width) for width, gain in strategy.gains)
            return trace / strategy.weights[0] ** 2 - explained
        return float(np.trace(self.times(strategy.solve(np.eye(self.size)))))

    def _within_runs(self, column: Floats, width: int) -> float:
        """The sum of g'Gg, where g is the column's part in each run of `width` cells."""
        total = self._own * np.sum(column * column)
        for rising, falling in self._families:
            up, down = runs_of(rising * column, width), runs_of(falling * column, width)
            total += np.sum(down * (2 * np.cumsum(up, axis=1) - up))
        if self._rows is not None:
            whole = self.size - self.size % width
            runs = self._rows[:, :whole].reshape(len(self._rows), -1, width)
            sums = np.einsum("qrc,rc->qr", runs, column[:whole].reshape(-1, width))
            total += np.sum(sums * sums) + np.sum((self._rows[:, whole:] @ column[whole:]) ** 2)
        return float(total)

    @cached_property
    def _dense(self) -> Floats:
        assert self._rows is not None
        return matmul(self._rows.T, self._rows)
