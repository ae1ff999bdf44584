"""Large state kept as a run of changes, so that a checkpoint writes only what is new."""

import secrets
from collections.abc import Callable, Iterable, Iterator

from hushsketch.support.packing import Container
from hushsketch.support.store import Store

_INDEX = Container(b"HSDL", 1, "index of changes")


class DeltaLog:
    """Entries `name`, `name+1`, ..., oldest first, and their sizes under `name+sizes`.

    An entry is merged with all later ones once they are a few times its size. So the entries stay
    few, and each byte is rewritten only a few times.
    """

    def __init__(self, store: Store, name: str, merge: Callable[[Iterable[bytes]], bytes]) -> None:
        self._store, self._name, self._merge = store, name, merge
        if index := store.get(f"{name}+sizes"):
            self._sizes: list[int] = _INDEX.header(index)["sizes"]
        else:  # version 1 of a savepoint kept such state whole
            self._sizes = [len(whole)] if (whole := store.get(name)) else []
        # Shards grow alike, and mustn't all rewrite their state for the same checkpoint.
        self._growth = 2 + secrets.randbelow(1000) / 500

    def __len__(self) -> int:
        return len(self._sizes)

    def entry(self, place: int) -> bytes:
        return self._store.get(self._key(place)) or b""

    def read(self, first: int = 0) -> Iterator[bytes]:
        return map(self.entry, range(first, len(self)))

    def append(self, delta: bytes) -> int:
        """Returns its place. The entries before that place are as they were."""
        sizes, later, first = self._sizes, len(delta), len(self._sizes)
        for place in reversed(range(len(sizes))):
            if later >= self._growth * sizes[place]:
                first = place
            later += sizes[place]
        if first < len(sizes):
            delta = self._merge([*self.read(first), delta])
            self._drop(first)
        self._store.put(self._key(first), delta)
        sizes.append(len(delta))
        self._store.put(f"{self._name}+sizes", _INDEX.pack({"sizes": sizes}))
        return first

    def clear(self) -> None:
        self._drop(0)
        self._store.remove(f"{self._name}+sizes")

    def _drop(self, first: int) -> None:
        for place in range(first, len(self._sizes)):
            self._store.remove(self._key(place))
        del self._sizes[first:]

    def _key(self, place: int) -> str:
        return f"{self._name}+{place}" if place else self._name
