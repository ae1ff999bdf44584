"""Errors meant for users: each message names the cause and the cure."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_FOR_READERS = {
    "pandas": "`pip install pandas` for DataFrames of answers",
    "psycopg": "`pip install 'psycopg[binary]'` to export to PostgreSQL",
    "pyarrow": "`pip install pyarrow` to export to Parquet",
}


class HushsketchError(Exception):
    """The command prints these without a traceback."""


class JobError(HushsketchError, ValueError):
    """The job file, or a flag that overrides it, is wrong."""


class TermsChanged(JobError):
    """A sink's ledger pins other terms. `sections` are the parts of the job file that differ."""

    def __init__(self, message: str, sections: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.sections = sections


class InputError(HushsketchError, ValueError):
    """A source file can't be read as the job describes it."""


class FormatError(HushsketchError, ValueError):
    """Stored bytes are damaged, foreign or from a newer version."""


class QueryError(HushsketchError, ValueError):
    """A summary can't answer the question as it was asked."""


class TransportError(HushsketchError):
    """A topic or folder can't be reached, read or written."""


class SetupError(HushsketchError):
    """A package, Java, a jar or a cluster is missing or unusable."""


class PackageMissing(SetupError, ImportError):
    """Something other than reading was asked of the reader-only distribution."""


@contextmanager
def os_errors_as(kind: type[Exception], failure: str, cure: str) -> Iterator[None]:
    """Gives an OSError the usual form: what failed, the system's reason, and the cure."""
    try:
        yield
    except OSError as error:
        raise kind(f"{failure} ({error.strerror or error}); {cure}") from None


@contextmanager
def naming_the_install() -> Iterator[None]:
    """Turns the import of a package that isn't installed into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "hushsketch").partition(".")[0]
        if package == "hushsketch":
            raise
        cure = f"{_FOR_READERS[package]}, or " if package in _FOR_READERS else ""
        raise PackageMissing(
            f"this needs {package}, which isn't installed; hushsketch-reader only reads summaries. "
            f"Use {cure}the whole product: run `pip install .` in a clone, on Python 3.11 or 3.12",
            name=package,
        ) from None
