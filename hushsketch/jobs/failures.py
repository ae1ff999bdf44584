"""Finds the one line that matters in a Java stack trace."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from hushsketch.support.errors import JobError, SetupError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_OURS = re.compile(r"hushsketch\.support\.errors\.\w+: (.*)")
_LASTING = re.compile(
    r"hushsketch\.support\.errors\.(?:JobError|InputError|FormatError|QueryError): (.*)"
)
_CAUSE = re.compile(r"^(?:Caused by: |: )?(?:\w+\.)*\w+(?:Exception|Error): (.+)", re.MULTILINE)
_MEMORY = {
    r"OutOfMemoryError": "Java ran out of memory (for `run`, JVM_ARGS=-Xmx4g raises its heap)",
    r"\b_?(?:Array)?MemoryError": "Python ran out of memory (free some, or use smaller sketches)",
}


class FlinkDied(SetupError):
    """The JVM or its TaskManager is gone, so Flink can't recover by itself."""


def root_cause(trace: str) -> str:
    memory = [words for pattern, words in _MEMORY.items() if re.search(pattern, trace)]
    causes = _OURS.findall(trace) or memory or _CAUSE.findall(trace)
    return (causes[-1] if causes else trace.strip().partition("\n")[0])[:600]


def raise_if_lasting(trace: str) -> None:
    """Raises a failure that no restart will mend."""
    if match := _LASTING.search(trace):
        raise JobError(match[1]) from None
    for code in NO_ROOM:
        # A full sink has words of its own, and all else that Flink writes is in its folder.
        if os.strerror(code) in trace and "errors.TransportError" not in trace:
            raise OSError(code, f"{os.strerror(code)}, in Flink's working folder") from None


@contextmanager
def explained(what: str, cure: str) -> Iterator[None]:
    from py4j.protocol import Py4JError
    from pyflink.util.exceptions import JavaException

    try:
        yield
    except (Py4JError, JavaException) as error:
        raise_if_lasting(str(error))
        raise SetupError(f"{what}: {root_cause(str(error))}; {cure}") from None
