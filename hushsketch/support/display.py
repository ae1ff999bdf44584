"""How objects show themselves in a notebook.

They lie below the code that draws them, so the top of the package says who does that.
"""

from collections.abc import Callable
from typing import Any, ClassVar


class ShownAsHtml:
    _draw: ClassVar[Callable[[Any], str]]

    def _repr_html_(self) -> str:
        return ShownAsHtml._draw(self)


def draw_with(draw: Callable[[Any], str]) -> None:
    ShownAsHtml._draw = draw
