"""A MkDocs hook that lists each public name of a package where the API's page asks for it.

The names come from the package's `__all__`, so the page can't fall behind the code.
"""

import json
import re
import warnings
from importlib import import_module

import griffe

from hushsketch.core import Reader
from hushsketch.core.settings import Section

_REQUEST = re.compile(r"^<!-- public names of ([\w.]+) -->$", re.MULTILINE)
_DOCTEST = re.compile(r"^( *)>>> .*(?:\n.+)*", re.MULTILINE)
_PLAIN_EXAMPLE = re.compile(r"(?<=^Example:\n)( +)(?![ >]).*(?:\n.+)*", re.MULTILINE)


class FencedExamples(griffe.Extension):
    """Docstrings' examples have no fences, so Markdown would take them for quotations and links."""

    def on_instance(self, *, obj: griffe.Object, **_) -> None:
        if obj.docstring:
            text = _PLAIN_EXAMPLE.sub(r"\1```python\n\g<0>\n\1```", obj.docstring.value)
            obj.docstring.value = _DOCTEST.sub(r"\1```pycon\n\g<0>\n\1```", text)


def _options(package: str, name: str) -> dict[str, object]:
    """A built-in type's settings have a page of their own, and its hooks aren't for its users."""
    value = getattr(import_module(package), name)
    bases = value.__mro__ if package == "hushsketch" and isinstance(value, type) else ()
    if Section in bases:
        return {"members": False, "inherited_members": False}
    if Reader in bases:
        return {"filters": ["!^_", "!^[A-Z_]+$", "!^(added|join|across_edit|require_shapes)$"]}
    return {}


def _entry(package: str, name: str) -> str:
    return f"::: {package}.{name}\n    options: {json.dumps(_options(package, name))}\n"


def on_page_markdown(markdown, **_):
    def entries(request: re.Match) -> str:
        return "\n".join(_entry(request[1], name) for name in import_module(request[1]).__all__)

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of dependencies
        return _REQUEST.sub(entries, markdown)
