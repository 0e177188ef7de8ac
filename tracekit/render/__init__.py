"""Result in; terminal text, HTML, Markdown and figures out. Computes no statistics.

matplotlib and Jinja load only when a figure or a page is asked for.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from tracekit.core.errors import UsageError
from tracekit.core.result import Result
from tracekit.core.wording import names
from tracekit.render.sections import ORDER, section_for
from tracekit.render.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot(
    result: Result, name: str | None = None, *, suite: str | None = None, ax: Axes | None = None
) -> Figure:
    """Draw the main figure, or the one named."""
    from tracekit.render.canvas import draw

    views = [View(result, analysis, suite or result.estimates["suite"][0]) for analysis in ORDER]
    charts = {c.name: (c, v) for v in views for c in section_for(v.analysis).charts if c.when(v)}
    return draw(*charts[name or next(iter(charts))], ax)
