"""The `account` section: a total budget that several jobs over the same people share."""

from pydantic import Field

from hushsketch.core.settings import Section


class AccountConfig(Section):
    at: str = Field(min_length=1)
    """Where the account is kept: `kafka://HOST:PORT/TOPIC`, or a folder. Every job that shares it
    names the same place."""
    epsilon: float = Field(ge=1e-6, le=1e6, strict=True)
    """The most epsilon that the jobs may spend together in a budget period."""
    delta: float = Field(ge=0, lt=1, strict=True)
    """The most delta that the jobs may spend together in a budget period."""
