"""The report as one HTML file that needs no network, or as a piece of a notebook."""

import base64
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup, escape

import tracekit
from tracekit.core.masking import masked_data
from tracekit.core.result import Result
from tracekit.core.wording import count
from tracekit.render import outline
from tracekit.render.figures import choice, drawing
from tracekit.render.figures.choice import FigureKey
from tracekit.render.outline import FilledSection, Limits
from tracekit.render.page import evidence, memory_browser
from tracekit.render.page.assets import asset
from tracekit.render.section import HtmlBlock
from tracekit.render.summary import VerdictLine, claim, summary
from tracekit.render.text.safe import plain, split_code
from tracekit.render.text.tables import Table

_PAGE = Limits(suites=outline.PAGE_SUITES, rows=200, messages=50, width=124, comparisons=1000)
_CELL = Limits(suites=2, rows=60, messages=12, width=110)


@dataclass(frozen=True)
class _Picture:
    title: str
    svg: Markup
    caption: str


@dataclass(frozen=True)
class _Block:
    """A section with what only HTML shows."""

    anchor: str
    part: FilledSection
    figures: list[FigureKey]
    drawn: Callable[[], Mapping[FigureKey, _Picture]]
    # The names of its other figures.
    undrawn: list[str]
    extra: HtmlBlock | None
    data: Markup

    @property
    def pictures(self) -> list[_Picture]:
        return [self.drawn()[key] for key in self.figures]

    @property
    def warnings(self) -> int:
        return sum(group.level != "info" for group in self.part.findings)


def page(result: Result) -> str:
    """The whole page."""
    content = _content(result, _PAGE, whole=True)
    blocks: list[_Block] = content["blocks"]
    extras = [block.extra for block in blocks if block.extra]
    scripts = [
        asset("page.js"),
        asset("evidence.js"),
        *dict.fromkeys(one.script for one in extras if one.script),
    ]
    styles = [*map(asset, ("report.css", "page.css")), *dict.fromkeys(one.css for one in extras if one.css)]
    groups = [*(group for block in blocks for group in block.part.findings), *content["notes"]]
    quoted = [line.finding for line in content["verdict"] if line.finding and line.role != "next"]
    held = evidence.payload(result.logs, [*quoted, *(row for group in groups for row in group.rows)])
    browsed = {
        block.part.view.suite for block in blocks if block.extra and block.extra.name == memory_browser.NAME
    }
    rules = set(result.tables["memory_flags"]["code"].unique()) if "memory_flags" in result.tables else set()
    anchors = {(block.part.view.analysis, block.part.view.suite): block.anchor for block in blocks}

    def link(finding: Mapping[str, Any], *, one: bool = True) -> tuple[str, str] | None:
        """The address of a finding's evidence, or with `one` false of its whole kind's, and its label."""
        if (address := evidence.address_of(finding)) in held["views"]:
            return (address, "Episodes") if one else None
        if finding["analysis"] == "memory" and finding["suite"] in browsed:
            return memory_browser.address_of(rules, finding, one=one), "Memories"
        return None

    def links(line: VerdictLine) -> list[tuple[str, str]]:
        own = line.finding and line.role != "next" and (link(line.finding, one=False) or link(line.finding))
        anchor = "reading" if line.analysis == outline.READING else anchors.get((line.analysis, line.suite))
        details = anchor and line.role != "opening" and not (own and line.role == "answer")
        return [*([own] if own else []), *([(f"#{anchor}", "Details")] if details else [])]

    template = _templates().get_template("page.html")
    return template.render(
        **content | {"link": link, "links": links},
        address=evidence.address,
        evidence=_as_json(held),
        questions={block.part.view.analysis: block.part.section for block in blocks},
        methods=outline.methods(result),
        css=Markup("\n".join(styles)),
        scripts=[Markup(script) for script in scripts],
        allowed_scripts=" ".join(map(_digest, scripts)),
        facts=_facts(result),
        version=tracekit.__version__,
    )


def fragment(result: Result) -> str:
    """Each section with its main figure, under the verdict if there are several."""
    content = _content(result, _CELL, whole=False)
    several = len(outline.questions(result)) != 1
    template = _templates().get_template("cell.html")
    return template.render(**content, css=Markup(asset("report.css")), with_verdict=several)


def tables_fragment(tables: Sequence[Table], lead: str) -> str:
    """Tables under a sentence, for a notebook's cell."""
    template = _templates().get_template("tables.html")
    return template.render(tables=tables, lead=lead, css=Markup(asset("report.css")))


def _content(result: Result, limits: Limits, *, whole: bool) -> dict[str, Any]:
    names = outline.suites(result)
    shown = names[: limits.suites]
    figures = choice.of_report(result, limits.suites, main_only=not whole)
    drawn = _pictures(result, figures)
    blocks = []
    for number, suite in enumerate([None, *shown]):
        for part in outline.parts(result, suite, limits):
            keys, extra = choice.of_view(part.view), part.section.extra(part.view) if whole else None
            blocks.append(
                _Block(
                    part.view.analysis + ("-all" if suite is None else f"-{number}" * (number > 1)),
                    part,
                    [key for key in keys if key in figures],
                    drawn,
                    [key.name for key in keys if key not in figures and whole],
                    extra,
                    _as_json(extra.data) if extra else Markup(),
                )
            )
    return {
        "verdict": summary(result),
        "left_out": outline.suites_left_out(len(names), limits.suites),
        "suites": shown,
        "blocks": blocks,
        "several": len(names) > 1,
        "skips": outline.skips(result),
        "notes": outline.reading_notes(result, limits.messages),
        "whole": whole,
        "link": lambda *_, **__: None,
        "links": lambda _: [],
    }


def _pictures(result: Result, keys: Sequence[FigureKey]) -> Callable[[], dict[FigureKey, _Picture]]:
    """Workers draw while the rest of the page is made. The first call helps them to finish."""
    drawn = zip(keys, drawing.svgs(result, keys), strict=True)
    return cache(
        lambda: {key: _Picture(title, Markup(svg), key.chart().caption) for key, (title, svg) in drawn}
    )


def _as_json(data: object) -> Markup:
    """Not left to the template, which waits for the figures before it comes to the data."""
    return htmlsafe_json_dumps(masked_data(data), sort_keys=True, separators=(",", ":"))


def _facts(result: Result) -> list[str]:
    """The size of the study."""
    arms = result.tables.get("arms")
    if arms is None or arms.is_empty():
        return []
    arms = arms.filter(pl.col("by").is_null())
    suites = arms["suite"].n_unique()
    sizes = {
        "arm": arms.filter(~pl.col("is_baseline"))["arm"].n_unique(),
        "baseline": arms.filter("is_baseline")["arm"].n_unique(),
        "run": arms["runs"].sum(),
        "episode": arms["episodes"].sum(),
    }
    first = plain(arms["suite"][0], 80) if suites == 1 else count(suites, "suite")
    return [first, *(count(int(size), noun) for noun, size in sizes.items() if size)]


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _prose(text: str) -> Markup:
    pieces = split_code(text)
    return Markup().join(Markup("<code>{}</code>").format(s) if code else escape(s) for s, code in pieces)


def _claim_bold(text: str) -> Markup:
    first = claim(text)
    return Markup("<strong>{}</strong>{}").format(first, text[len(first) :])


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("tracekit.render.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(prose=_prose, plain=plain, claim_bold=_claim_bold)
    return environment
