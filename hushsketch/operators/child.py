"""The Python end of a pipe to a Flink task, which has no way to call Python at these points.

A frame is a big-endian 32-bit length and that many bytes; a negative length carries an error.
The first frame is the task, pickled like every other part of a PyFlink job graph.
"""

import pickle
import struct
import sys
from collections.abc import Callable, Iterator

from hushsketch.support.errors import HushsketchError

Task = Callable[[Iterator[bytes]], Iterator[bytes]]  # requests in, replies out

_LENGTH = struct.Struct(">i")


def main() -> None:
    requests = _frames()
    try:
        task: Task = pickle.loads(next(requests))
        for reply in task(requests):
            _write(reply)
    except BrokenPipeError:
        pass
    except (HushsketchError, OSError, MemoryError) as error:
        name = f"{HushsketchError.__module__}.{type(error).__name__}"
        _write(f"{name}: {str(error) or 'out of memory'}".encode(), sign=-1)


def _frames() -> Iterator[bytes]:
    stream = sys.stdin.buffer
    while len(prefix := stream.read(_LENGTH.size)) == _LENGTH.size:
        (length,) = _LENGTH.unpack(prefix)
        if len(frame := stream.read(length)) < length:
            return
        yield frame


def _write(frame: bytes, sign: int = 1) -> None:
    sys.stdout.buffer.write(_LENGTH.pack(sign * len(frame)))
    sys.stdout.buffer.write(frame)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
