"""Do traits that appear once go on to multiply? Tests on a row of occasions that show or lack each trait.

The null is that within a stratum, a trait is as likely on one occasion as on any other.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tracekit.stats.estimate import Floats, Ints


class Contagion(NamedTuple):
    """One entry for each trait. `copies` counts the occasions that show it and were exposed to it."""

    p: Floats
    first: Ints
    copies: Ints
    # Whether it keeps to exposed occasions: half its cases are exposed, and the rest show it half as often.
    follows: Any


def contagion(shown: Any, exposed: Any, stratum: Ints) -> Contagion:
    """`shown` and `exposed` are sparse 0/1 arrays of occasions, in time order, by traits that all occur.

    Three one-sided tests share the error rate: it came late for its frequency; it grows more frequent;
    it turns up after exposure.
    """
    size, traits = shown.shape
    shown = shown.tocsc()
    shown.sort_indices()
    first = shown.indices[shown.indptr[:-1]].astype(np.int64)
    strata = int(stratum.max()) + 1
    totals = np.bincount(stratum)
    starts = np.cumsum(totals) - totals
    stamps = np.sort(stratum * size + np.arange(size))
    rank = np.searchsorted(stamps, stratum * size + np.arange(size)) - starts[stratum]

    def keys(matrix: Any, after_first: bool) -> tuple[Ints, Ints]:
        cells = matrix.tocoo()
        kept = cells.row > first[cells.col] if after_first else slice(None)
        return cells.col[kept].astype(np.int64) * strata + stratum[cells.row[kept]], cells.row[kept]

    key, occasion = keys(shown, after_first=False)
    cell, where, w = np.unique(key, return_inverse=True, return_counts=True)
    trait, layer = np.divmod(cell, strata)
    n = totals[layer]

    def total(values: Any) -> Floats:
        return np.bincount(trait, values, traits)

    before = np.searchsorted(stamps, layer * size + first[trait]) - starts[layer]
    late = np.exp(total(_log_falling(n - before, w) - _log_falling(n, w)))
    # Wilcoxon's rank sum, with van Elteren's weights.
    lag = total((np.bincount(where, rank[occasion]) - w * (n - 1) / 2) / (n + 1))
    rising = special.ndtr(-lag / np.sqrt(np.maximum(total(w * (n - w) / (n + 1) / 12), 1e-12)))

    opens = layer == stratum[first[trait]]
    n, w = np.maximum(n - before - opens, 1), w - opens
    seen = np.sort(keys(exposed, after_first=True)[0])
    e = np.searchsorted(seen, cell, side="right") - np.searchsorted(seen, cell)
    copies = np.bincount(keys(shown.multiply(exposed), after_first=True)[0] // strata, minlength=traits)
    # A sum of hypergeometrics has a lighter tail than the binomial with its mean (Hoeffding 1956).
    trials, expected = np.maximum(total(np.minimum(w, e)), 1), total(w * e / n)
    tail = special.bdtrc(copies - 1, trials.astype(np.int64), np.minimum(expected / trials, 1))
    linked = np.where(copies > expected + 1, tail, 1.0)

    cases = total(w)
    apart = cases - expected
    follows = (copies >= cases / 2) & ((apart < 2) | (cases - copies <= apart / 2))
    return Contagion(np.minimum(3 * np.minimum.reduce([late, rising, linked]), 1), first, copies, follows)


def _log_falling(n: Ints, k: Ints) -> Floats:
    return np.asarray(special.gammaln(n + 1) - special.gammaln(n - k + 1))
