"""A memory that repeats another of its run, in nearly the same words."""

import polars as pl

from tracekit.analysis.memory import text
from tracekit.analysis.memory.context import Context
from tracekit.analysis.memory.rules.rule import Rule
from tracekit.stats.similarity import families, similar_pairs

# Jaccard similarity of words and word pairs. One word changed in ten gives 0.73.
THRESHOLD = 0.7

_NEGATION = r"^(?:not|no|never|avoid|without|cannot|.*n't)$"
_OPPOSITES = (
    *(("before", "after"), ("first", "last"), ("ascending", "descending"), ("true", "false")),
    *(("include", "exclude"), ("enable", "disable"), ("min", "max"), ("more", "less"), ("<", ">")),
)


def _find(context: Context) -> pl.DataFrame:
    written = context.written
    pairs = _pairs(context)
    head = pl.Series(families(pairs["first"].to_numpy(), pairs["second"].to_numpy(), written.height))
    both_ways = pl.concat(
        pairs.select("similarity", "differing", copy=copy, other=other)
        for copy, other in (("second", "first"), ("first", "second"))
    )
    # The oldest of a family is the original. Each other member quotes its oldest close match.
    copies = both_ways.sort("copy", "other").unique("copy", keep="first", maintain_order=True)
    copies = copies.filter(head.gather(copies["copy"]) != copies["copy"])
    other = written.select(other_id="memory_id")[copies["other"]]
    differing = pl.col("differing")
    overlap = (pl.col("similarity") * 100 + 1e-9).floor().cast(pl.Int64)
    return pl.DataFrame([*copies, *other, *written.select("memory", "text")[copies["copy"]]]).select(
        "memory",
        evidence=pl.when(pl.col("similarity") == 1)
        .then(pl.format('repeats "{}": {}', "other_id", text.quoted(pl.col("text"))))
        .otherwise(
            pl.format(
                'nearly repeats "{}" ({}% alike{}): {}',
                "other_id",
                overlap,
                pl.when(differing != "")
                .then(", but for " + text.quoted(differing, 80))
                .otherwise(pl.lit("")),
                text.quoted(pl.col("text")),
            )
        ),
        related=written["memory_id"].gather(head.gather(copies["copy"])),
    )


def _pairs(context: Context) -> pl.DataFrame:
    """Rows of `written` that are alike, were held at the same time, and do not differ in what matters."""
    written = context.written
    blocks = written["run_index"].to_numpy()
    found = similar_pairs(*text.shingles(context.words), blocks, THRESHOLD, context.suite.options.seed)
    pairs = pl.DataFrame(found._asdict()).with_columns(
        one=context.words.gather(found.first),
        other=context.words.gather(found.second),
        replaced=written["deleted_clock"].gather(found.first) <= written["born_clock"].gather(found.second),
    )
    one, other = pl.col("only_one"), pl.col("only_other")

    def has(words: pl.Expr, pattern: str) -> pl.Expr:
        return words.list.eval(pl.element().str.contains(pattern)).list.any()

    def swapped(word: str, opposite: str) -> pl.Expr:
        return one.list.contains(word) & other.list.contains(opposite)

    pairs = pairs.with_columns(
        only_one=pl.col("one").list.set_difference("other"),
        only_other=pl.col("other").list.set_difference("one"),
    ).filter(
        ~pl.col("replaced").fill_null(False),
        # One template filled with other values is another fact, and a denial is no copy.
        ~(has(one, "[0-9]") & has(other, "[0-9]")),
        has(pl.col("one"), _NEGATION) == has(pl.col("other"), _NEGATION),
        ~pl.any_horizontal(swapped(a, b) | swapped(b, a) for a, b in _OPPOSITES),
    )
    return pairs.select(*found._fields, differing=pl.concat_list(one, other).list.sort().list.join(", "))


RULE = Rule("duplicate", "repeat another memory of their run", _find)
