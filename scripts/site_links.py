"""A MkDocs hook that lets one Markdown source serve both a git host and the site.

Pages link to files outside docs/, such as examples and the changelog. This copies each such file
into the site, under repository/, and points the link there. A link to nothing is left as it is, so
the strict build reports it.
"""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
_LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")
_ROW = re.compile(r"^\|.*", re.MULTILINE)
_CODE = re.compile(r"`[^`]*`")


def _site_path(path: str) -> str:
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return f"repository/{path.removesuffix('.md')}.md"


def _target(page: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), link))


def _markdown(path: str) -> str:
    file = ROOT / path
    if file.is_dir():
        sources = sorted(each for each in file.rglob("*") if each.suffix in (".py", ".toml"))
        names = [each.relative_to(file).as_posix() for each in sources]
        return f"# {path}\n\n" + "".join(f"- [`{name}`]({file.name}/{name})\n" for name in names)
    text = file.read_text("utf-8")
    return text if file.suffix == ".md" else f"# `{path}`\n\n````{file.suffix[1:]}\n{text}````\n"


def _linked_from_outside(pages: list[str]) -> Iterator[str]:
    seen = set()
    while pages:
        page = pages.pop()
        for path in {_target(page, link) for link in _LINK.findall(_markdown(page))} - seen:
            seen.add(path)
            if not path.startswith("docs/") and (ROOT / path).exists():
                pages.append(path)
                yield path


def on_files(files, config):
    for page in files.documentation_pages():
        page.repository_path = f"docs/{page.src_uri}"
    for path in _linked_from_outside(
        [page.repository_path for page in files.documentation_pages()]
    ):
        copy = File.generated(config, _site_path(path), content=_markdown(path))
        copy.repository_path = path
        files.append(copy)
    return files


def on_page_markdown(markdown, page, **_):
    def relink(link: re.Match) -> str:
        path = _target(page.file.repository_path, link[0])
        folder = posixpath.dirname(page.file.src_uri) or "."
        return posixpath.relpath(_site_path(path), folder) if (ROOT / path).exists() else link[0]

    def unescape_bars(row: re.Match) -> str:  # git hosts need the backslash; MkDocs would show it
        return _CODE.sub(lambda code: code[0].replace(r"\|", "|"), row[0])

    return _ROW.sub(unescape_bars, _LINK.sub(relink, markdown))
