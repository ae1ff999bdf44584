r"""Several fields as one key: `France|85123A`, with `\` before a field's `|` or `\`."""

import re
from collections.abc import Iterable

from hushsketch.support.keys import canonical_key

SEPARATOR, ESCAPE = "|", "\\"
_FIELD = re.compile(r"((?:[^\\|]|\\.?)*)\|", re.S)


def compound_key(fields: Iterable[object]) -> str:
    parts = (canonical_key(field).replace(ESCAPE, 2 * ESCAPE) for field in fields)
    return SEPARATOR.join(part.replace(SEPARATOR, ESCAPE + SEPARATOR) for part in parts)


def fields_of(key: str) -> tuple[str, ...]:
    return tuple(
        re.sub(r"\\(.)", r"\1", part, flags=re.S) for part in _FIELD.findall(key + SEPARATOR)
    )
