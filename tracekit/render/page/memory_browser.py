"""The page's memory browser: search the bank, follow a memory, and mark it keep, edit or drop."""

from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from tracekit.core.masking import masked_column
from tracekit.render.outline import PAGE_SUITES
from tracekit.render.page.assets import asset
from tracekit.render.page.evidence import address, size
from tracekit.render.section import HtmlBlock
from tracekit.render.view import View

NAME = "memory-browser"
# For all the suites of a page together.
_MOST_BYTES = 6_000_000
_MOST_TEXT = 6_000
_MOST_QUOTED = 500
_MOST_WRITTEN = 6
_KEY = ("arm", "order", "run", "owner", "memory_id")
# What a memory can be searched and marked without.
_DETAILS = ("uses", "source_text")


def browser(view: View) -> HtmlBlock | None:
    """The block for one suite; None where no memory has a text."""
    catalogue = view.table("memory_catalogue")
    if catalogue.is_empty():
        return None
    rules = view.table("memory_rules")
    hints = [] if rules.is_empty() else rules.filter("hint")["code"].unique().sort().to_list()
    sizes = view.result.tables["memory_catalogue"]["suite"].unique_counts()
    room = _MOST_BYTES * catalogue.height // int(sizes.top_k(PAGE_SUITES).sum())
    data = {
        "suite": view.suite,
        "points": view.points,
        "sign": view.sign,
        "total": catalogue["total"][0],
        "hints": hints,
        "memories": _within(room, _rows(view, catalogue)),
    }
    html, css, script = (asset(f"memory_browser.{ending}") for ending in ("html", "css", "js"))
    return HtmlBlock(NAME, html, css, asset("decisions.js") + script, data)


def address_of(rules: Collection[str], finding: Mapping[str, Any], *, one: bool) -> str:
    """The browser, narrowed to a finding's memory or, unless `one`, to all that have its code."""
    scope = {name: finding[name] for name in ("suite", "arm", "order", "run")}
    # A finding about a rule has its code as the subject.
    codes = [code for code in (finding["code"], finding["subject"]) if code in rules]
    if not codes:
        return address("memories", **scope, subject=finding["subject"])
    if codes[0] != finding["code"]:
        return address("memories", **scope, rule=codes[0])
    if one:
        return address("memories", **scope, rule=codes[0], subject=finding["subject"])
    return address("memories", suite=finding["suite"], rule=codes[0])


def _within(room: int, rows: pl.DataFrame) -> list[dict[str, Any]]:
    """As many memories as fit, so that all can be searched; then the details of as many as fit."""
    memories, details = [], []
    for row in rows.iter_rows(named=True):
        memory = {name: value for name, value in row.items() if value is not None}
        details.append({name: memory.pop(name) for name in _DETAILS if name in memory})
        if (room := room - size(memory)) < 0:
            break
        memories.append(memory)
    for memory, more in zip(memories, details, strict=False):
        if (room := room - size(more)) < 0:
            break
        memory |= more
    return memories


def _rows(view: View, catalogue: pl.DataFrame) -> pl.DataFrame:
    """Each memory with its flags and its users."""
    # Masked before they are cut short: part of a key may not look like one.
    text, source = (masked_column(catalogue[name]) for name in ("text", "source_text"))
    rows = catalogue.with_columns(text, source, masked=pl.when(text != catalogue["text"]).then(True))
    rows = rows.drop("suite", "by", "slice", "total", "p_adjusted").with_columns(
        pl.col("effect", "low", "high").round_sig_figs(4),
        _cut("source_text", _MOST_QUOTED),
        _cut("text", _MOST_TEXT),
        cut=pl.when(pl.col("text").str.len_chars() > _MOST_TEXT).then(True),
    )
    use = ("task", "attempt", "position", "truth", pl.col("wrote").list.head(_MOST_WRITTEN))
    for name, table, item in (
        ("flags", "memory_flags", pl.struct("code", _cut("evidence", _MOST_QUOTED))),
        ("uses", "memory_uses", pl.struct(*use)),
    ):
        if not (items := view.table(table)).is_empty():
            items = items.join(rows, on=_KEY, how="semi", nulls_equal=True, maintain_order="left")
            lists = items.group_by(_KEY).agg(item.alias(name))
            rows = rows.join(lists, on=_KEY, how="left", nulls_equal=True, maintain_order="left")
    return rows


def _cut(name: str, most: int) -> pl.Expr:
    text = pl.col(name)
    return pl.when(text.str.len_chars() > most).then(text.str.head(most) + "…").otherwise(text).alias(name)
