"""Runs a user's norm on a profile without writing out millions of equal entries."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from hushsketch.sketches.frequency.estimators.profile import Profile
from hushsketch.support.errors import QueryError

_PADDED = 1 << 10  # zeros change no norm, and spare a function the case of too few entries
_SHORT = 1 << 16  # a vector up to this long is an ordinary array
_LONGEST_ARRAY = 1 << 25


def apply_norm(norm: Callable[[Any], float], profile: Profile) -> float:
    counts = np.minimum(profile.counts, 2.0**50).astype(np.int64)
    padding = max(_PADDED - int(counts.sum()), 0)
    vector = RunLength(np.append(profile.magnitudes, 0), np.append(counts, padding))
    result = None
    if len(vector) > _SHORT:
        with suppress(TypeError, AttributeError):  # it needs a real array
            result = norm(vector)
    if result is None:
        result = norm(np.asarray(vector))
    try:
        number = float(result)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise QueryError(f"a norm returns one finite number, at least 0; this returned {result!r}")
    return number


class RunLength(NDArrayOperatorsMixin):
    """A vector stored as values and their repeats. What it can't do so, it does as an array."""

    ndim = 1

    def __init__(self, values: NDArray[Any], counts: NDArray[np.int64]) -> None:
        self._values, self._counts = values[counts > 0], counts[counts > 0]
        self.size = int(counts.sum())
        self.shape, self.dtype = (self.size,), values.dtype

    def __len__(self) -> int:
        return self.size

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self.size > _LONGEST_ARRAY:
            raise QueryError(
                f"this function needs all {self.size:,} entries in memory; write it with "
                "arithmetic, np.abs, np.sort, slices, sum, max, np.dot and np.linalg.norm"
            )
        return np.repeat(np.asarray(self._values, dtype), self._counts)

    def __iter__(self) -> Any:
        return iter(np.asarray(self))

    def __getitem__(self, index: Any) -> Any:
        if self._aligned(index) and index.dtype == bool:
            return RunLength(self._values, self._counts * index._values)
        ends = np.cumsum(self._counts)
        if isinstance(index, int):
            return self._values[np.searchsorted(ends, range(self.size)[index], side="right")]
        if not isinstance(index, slice) or index.step not in (None, 1, -1):
            return np.asarray(self)[index]
        span = range(self.size)[index]
        start = span.start if span.step == 1 else span.stop + 1
        counts = np.diff(np.clip(ends, start, start + len(span)), prepend=start)
        part = RunLength(self._values[:: span.step], counts[:: span.step])
        return part if len(part) > _SHORT else np.asarray(part)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            return NotImplemented
        if not options and all(self._aligned(x) or np.isscalar(x) for x in inputs):
            if ufunc is np.matmul:
                return (inputs[0] * inputs[1]).sum()
            if method == "__call__" and ufunc.nout == 1:
                values = (x._values if isinstance(x, RunLength) else x for x in inputs)
                return RunLength(ufunc(*values), self._counts)
        return getattr(ufunc, method)(*map(_written_out, inputs), **options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function in _FUNCTIONS and arguments and arguments[0] is self:
            with suppress(TypeError):  # an option that only an array has
                return _FUNCTIONS[function](*arguments, **options)
        return function(*_written_out(arguments), **options)

    def sum(self, axis: int | None = None, dtype: Any = None) -> Any:
        return np.sum(self._values * self._counts, axis, dtype)

    def mean(self) -> Any:
        return self.sum() / self.size

    def max(self, initial: float = -math.inf) -> Any:
        return self._values.max(initial=initial)

    def min(self, initial: float = math.inf) -> Any:
        return self._values.min(initial=initial)

    def dot(self, other: Any) -> Any:
        return self @ other

    def copy(self) -> "RunLength":
        return self  # nothing can change it

    def astype(self, dtype: Any) -> "RunLength":
        return RunLength(self._values.astype(dtype), self._counts)

    def _sorted(self) -> "RunLength":
        order = np.argsort(self._values)
        return RunLength(self._values[order], self._counts[order])

    def _where(self, chosen: Any, otherwise: Any) -> "RunLength":
        if not all(self._aligned(x) or np.isscalar(x) for x in (chosen, otherwise)):
            raise TypeError
        yes, no = (x._values if isinstance(x, RunLength) else x for x in (chosen, otherwise))
        return RunLength(np.where(self._values, yes, no), self._counts)

    def _aligned(self, other: Any) -> bool:
        return isinstance(other, RunLength) and np.array_equal(other._counts, self._counts)


def _written_out(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return type(argument)(map(_written_out, argument))
    return np.asarray(argument) if isinstance(argument, RunLength) else argument


def _vector_norm(x: Any, ord: float | None = None) -> Any:
    p = 2 if ord is None else ord
    if p < 1:
        raise TypeError
    return abs(x).max() if p == math.inf else (abs(x) ** p).sum() ** (1 / p)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.sum: RunLength.sum,
    np.mean: RunLength.mean,
    np.max: RunLength.max,
    np.amax: RunLength.max,
    np.min: RunLength.min,
    np.dot: lambda a, b: a @ b,
    np.sort: RunLength._sorted,
    np.partition: lambda a, kth: a._sorted(),
    np.ravel: RunLength.copy,
    np.flip: lambda a: a[::-1],
    np.where: RunLength._where,
    np.linalg.norm: _vector_norm,
}
