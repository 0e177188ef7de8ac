"""A Result as a file."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from tracekit.core import progress
from tracekit.core.errors import UsageError
from tracekit.core.output import OutputFile, Sources, make_folder
from tracekit.core.result import Result
from tracekit.render.figures import choice, drawing
from tracekit.render.outline import PAGE_SUITES
from tracekit.render.text import markdown

_JSON_REPORT = re.compile(rb'\{\s*"schema_version":\s*\d+,\s*"estimates"')


def _html(result: Result, _: Path) -> str:
    from tracekit.render.page.html import page

    return page(result)


def _markdown(result: Result, path: Path) -> str:
    """Each section's main figure goes in a folder beside it."""
    keys = choice.of_report(result, markdown.LIMITS.suites, main_only=True)
    pictures = list(drawing.files(result, keys, "png"))
    links = {}
    for key, name, picture in zip(keys, choice.file_names(result, keys), pictures, strict=True):
        folder = make_folder(path.with_name(f"{path.stem}-figures"))
        OutputFile(folder / f"{name}.png", result.sources, earlier=lambda _: True).write(picture)
        links[key.analysis, key.suite] = f"{folder.name}/{name}.png"
    return markdown.markdown(result, links)


_FORMATS: dict[str, Callable[[Result, Path], str]] = {
    ".html": _html,
    ".md": _markdown,
    ".json": lambda result, _: result.to_json() + "\n",
}


def most_suites(path: str) -> int:
    """How many suites' figures a page or a Markdown report has."""
    return markdown.LIMITS.suites if path.lower().endswith(".md") else PAGE_SUITES


def check_path(path: str | os.PathLike[str], sources: Sources | None = None) -> OutputFile:
    """Refuse a path that a report cannot be saved to, before the work of making one."""
    return OutputFile(path, sources, endings=_FORMATS, earlier=_could_be_a_report)


def save(result: Result, path: str | os.PathLike[str], *, brief: bool = False) -> None:
    """Write `.html`, `.md` or `.json`, by the path's ending."""
    output = check_path(path, result.sources)
    if brief:
        if output.ending != ".md":
            raise UsageError(f"{path}: a brief report is Markdown. Choose a name that ends in .md.")
        return output.write(markdown.brief(result))
    with progress.task("Drawing the report"):
        return output.write(_FORMATS[output.ending](result, output.path))


def _could_be_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() != ".json" or bool(_JSON_REPORT.match(file.read(200)))
