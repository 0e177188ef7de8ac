"""The verdict: how the logs were read, the answer, at most three reasons for care, and one next step.

Every output prints these lines in this order. A section takes part through its `roles` and its `verdict`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from typing import Any, Literal

import polars as pl

from tracekit.core.result import Result
from tracekit.core.wording import all_of, count
from tracekit.render import outline
from tracekit.render.outline import LEVELS, OUTCOMES, READING
from tracekit.render.section import CLEAR, OVERALL, Line, Role
from tracekit.render.sections import ORDER, section_for
from tracekit.render.text.safe import plain
from tracekit.render.view import View, kept, matching

_MOST_ANSWERS = 3
_MOST_ARMS = 12
_MOST_REASONS = 3
_MOST_NAMED = 3
_LONGEST = 600
_TALLY = {
    "improves": ("improves on its baseline", "improve on their baselines"),
    "harms": ("does harm", "do harm"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
    "unreplicated": ("has too few runs for a verdict", "have too few runs for a verdict"),
}
# Up to a full stop that is outside quotation marks and is followed by a new sentence.
_SENTENCE = re.compile(r'(?:"[^"]*"|[^"])*?\.(?= [A-Z"`])')
_CLAIM = re.compile(r'(?:"[^"]*"|[^"])*?[:,](?= (?:by )?[-+]\d)')


@dataclass(frozen=True)
class VerdictLine:
    """`tone` is an outcome or a level. `finding` is the row that the line quotes, if it has one."""

    role: Role | Literal["aside"]
    text: str
    tone: str = ""
    analysis: str = ""
    code: str = ""
    suite: str | None = None
    arm: str | None = None
    finding: Mapping[str, Any] | None = None


def summary(result: Result) -> list[VerdictLine]:
    """The lines of the verdict, in order."""
    return list(kept(result, ("summary",), lambda: _summary(result)))


def _summary(result: Result) -> list[VerdictLine]:
    compared, suites = outline.comparisons(result), outline.suites(result)
    offered = list(_offered(result, suites))

    def cast(*roles: Role) -> list[VerdictLine]:
        return [line for line in offered if line.role in roles]

    answers = [*_comparisons(result, compared), *cast("answer")] or _leads(result, suites)
    said = " ".join(line.text for line in answers)
    doubts = {line.text: line for line in cast("caveat", "reason") if line.text not in said}
    reasons, others = _most_important(list(doubts.values()))
    steps = sorted(cast("next"), key=lambda line: LEVELS.index(line.tone))
    gaps = _gaps(result, answered=bool(cast("answer")) or not compared.is_empty())
    if not steps and gaps:
        steps, gaps = [replace(gaps[0], role="next")], []
    lines = _with_doubts(_beside(answers, reasons), outline.kinds(result))
    return [*cast("opening")[:1], *lines, *others, *gaps[:1], *steps[:1]]


def claim(answer: str) -> str:
    """The words of an answer before its numbers, to be set in bold.

    >>> claim('"a" beats "b": +1.5 points. Run it again.')
    '"a" beats "b":'
    """
    sentence = _first_sentence(answer)
    return found[0] if (found := _CLAIM.match(sentence)) else sentence


def _first_sentence(text: str) -> str:
    """Names in quotation marks may hold full stops.

    >>> _first_sentence('"a. B" gains 1.5 points. Run it again.')
    '"a. B" gains 1.5 points.'
    """
    return found[0] if (found := _SENTENCE.match(text)) else text


def _about(suite: str | None, text: str, named: bool = True) -> str:
    return plain(f"{plain(suite, 80)}: {text}" if named and suite is not None else text, _LONGEST)


def _quoting(finding: Mapping[str, Any], role: Role, text: str, tone: str) -> VerdictLine:
    analysis, code, suite, arm = (finding[key] for key in ("analysis", "code", "suite", "arm"))
    return VerdictLine(role, text, tone, analysis, code, suite, arm, finding)


def _comparisons(result: Result, compared: pl.DataFrame) -> list[VerdictLine]:
    """A line for each arm that is judged over several suites, then the comparisons of the other arms."""
    overall = matching(result.findings, suite=None, by=None).filter(pl.col("code").is_in(OVERALL))
    overall = overall.sort(outline.rank("code", OVERALL), maintain_order=True)
    lines = [
        _quoting(row, "answer", plain(row["message"], _LONGEST), row["code"].removesuffix("_overall"))
        for row in overall.head(_MOST_ARMS).iter_rows(named=True)
    ]
    if left := overall["arm"][_MOST_ARMS:].to_list():
        lines.append(VerdictLine("aside", plain(f"The report also judges {all_of(left, _MOST_NAMED)}.")))
    several = compared["suite"].n_unique() > 1
    return lines + _within_suites(compared.filter(~pl.col("arm").is_in(overall["arm"].implode())), several)


def _within_suites(compared: pl.DataFrame, several: bool) -> list[VerdictLine]:
    def answers(rows: pl.DataFrame, named: bool) -> Iterator[VerdictLine]:
        for row in rows.iter_rows(named=True):
            text = _about(row["suite"], row["message"], several or (named and row["suite"] != "default"))
            yield _quoting(row, "answer", text, row["code"])

    if compared.height <= _MOST_ANSWERS + 1:
        return list(answers(compared, named=True))
    sizes, suites = dict(compared["code"].value_counts().iter_rows()), compared["suite"].n_unique()
    *firsts, last = (f"{sizes[c]:,} {words[sizes[c] > 1]}" for c, words in _TALLY.items() if c in sizes)
    tally = f"{', '.join(firsts)} and {last}" if firsts else f"all {last}"
    if suites == 1:
        first = _about(compared["suite"][0], f"of {count(compared.height, 'arm')}, {tally}.")
    else:
        first = f"Of {compared.height:,} comparisons in {suites:,} suites, {tally}."
        if sizes.keys() & CLEAR:
            first += " Each suite is judged alone: about 1 in 20 with no effect can show one by chance."
    best = compared.filter(pl.col("code").is_in(CLEAR)).head(_MOST_ANSWERS)
    return [
        VerdictLine("answer", first),
        *answers(compared.head(1) if best.is_empty() else best, named=False),
    ]


def _leads(result: Result, suites: Sequence[str]) -> list[VerdictLine]:
    """With no comparison, each suite's first answer stands in. The checks answer only if asked alone."""
    lines, alone = [], not outline.questions(result)
    for suite in suites[:_MOST_ANSWERS]:
        views = [view for view in outline.views(result, suite) if view.analysis != outline.CHECKS or alone]
        if lead := next(filter(None, (section_for(view.analysis).lead(view) for view in views)), ""):
            lines.append(VerdictLine("answer", _about(suite, lead, suite != "default" or len(suites) > 1)))
    if not lines:
        return [VerdictLine("answer", "These logs give no verdict on whether the agent improves.")]
    if len(suites) > _MOST_ANSWERS:
        lines.append(VerdictLine("aside", f"And {count(len(suites) - _MOST_ANSWERS, 'more suite')}."))
    return lines


def _role(analysis: str, code: str, level: str) -> Role | None:
    section = section_for(analysis)
    if code in section.roles:
        return section.roles[code]
    if code == "next_step":
        return "next"
    return None if level == "info" else "caveat" if analysis == READING else section.role


def _offered(result: Result, suites: Sequence[str]) -> Iterator[VerdictLine]:
    """A line for each kind of finding, from the suite where it matters most, and the sections' own lines."""
    several, asked = len(suites) > 1, []

    @cache
    def own_lines(analysis: str, suite: str | None) -> dict[str, Line]:
        asked.append((analysis, suite))
        return {line.code: line for line in section_for(analysis).verdict(View(result, analysis, suite))}

    present = [view.analysis for suite in suites[:1] for view in outline.views(result, suite)]
    for suite in [None] * several + [*suites[:1]]:
        for analysis in present + outline.present(result):
            own_lines(analysis, suite)
    # The comparisons are answers already, except that a slice which is harmed is a reason for care.
    answered = pl.col("code").is_in([*OUTCOMES, *OVERALL]) & (
        pl.col("by").is_null() | (pl.col("level") != "problem")
    )
    quoted = set()
    for rows in outline.kinds(result).filter(~answered).partition_by("analysis", "code"):
        first = result.findings.row(rows["start"][0], named=True)
        analysis, code, suite, level = (first[key] for key in ("analysis", "code", "suite", "level"))
        if (role := _role(analysis, code, level)) is None:
            continue
        quoted.add((analysis, code))
        rows = rows.filter(pl.col("level") != "info") if level != "info" else rows
        line = own_lines(analysis, suite).get(code) or Line(code, level, _worded(result.findings, rows, role))
        if line.text:
            role = line.role or role
            text = _about(suite, line.text, several) + (_other_suites(rows) if role != "next" else "")
            about = matching(rows, suite=suite, arm=line.arm) if line.arm else rows
            finding = result.findings.row(about["start"][0], named=True) if about.height else first
            yield _quoting(finding, role, text, line.level)
    for analysis, suite in asked:
        for code, line in own_lines(analysis, suite).items():
            if line.text and (analysis, code) not in quoted:
                quoted.add((analysis, code))
                role = line.role or _role(analysis, code, line.level) or "reason"
                text = _about(suite, line.text, several)
                yield VerdictLine(role, text, line.level, analysis, code, suite, line.arm)


def _other_suites(rows: pl.DataFrame) -> str:
    others = rows["suite"].unique(maintain_order=True)[1:].drop_nulls()
    if others.is_empty():
        return ""
    return plain(f" Also in {all_of(others) if others.len() <= 2 else count(others.len(), 'other suite')}.")


def _worded(findings: pl.DataFrame, kinds: pl.DataFrame, role: Role) -> str:
    """The first finding in one code's stretches, and which others of its suite have it too."""
    first = findings.row(kinds["start"][0], named=True)
    kinds, message = matching(kinds, suite=first["suite"]), plain(first["message"], _LONGEST - 150)
    if role in ("next", "opening"):
        return message.removeprefix("Next: ")
    message = _first_sentence(message) if role == "reason" else message
    if first["by"] is not None:
        message = f"[{first['by']} = {first['slice']}] {message}"
    else:
        kinds = matching(kinds, by=None)
    rows = pl.concat(findings.slice(start, size) for start, size in kinds["start", "len"].rows())
    if rows.height == 1:
        return message
    if first["subject"] is not None and first["by"] is None and role == "reason":
        things = count(rows.height, *section_for(first["analysis"]).subjects)
        return f"{things} flagged {first['code']}. One of them: {plain(message, 200)}"
    for key in ("slice", "arm", "order", "run"):
        if others := [
            name for name in rows[key].drop_nulls().unique(maintain_order=True) if name != first[key]
        ]:
            kind = "" if key == "arm" else f"{key}{'s' * (len(others) > 1)} "
            return f"{message} Also for {kind}{all_of(others, _MOST_NAMED)}."
    return f"{message} And {rows.height - 1:,} more like it."


def _most_important(lines: list[VerdictLine]) -> tuple[list[VerdictLine], list[VerdictLine]]:
    """The reasons to print, and a line that names the rest.

    Problems come first, then what undermines a comparison. Among equals, analyses take turns.
    """
    places = {name: place for place, name in enumerate((READING, *ORDER))}
    lines = sorted(
        lines, key=lambda line: (LEVELS.index(line.tone), line.code in section_for(line.analysis).minor)
    )
    turns = [sum(other.analysis == line.analysis for other in lines[:i]) for i, line in enumerate(lines)]

    def weight(pair: tuple[VerdictLine, int]) -> tuple[int, ...]:
        line, turn = pair
        return LEVELS.index(line.tone), line.role != "caveat", turn, places.get(line.analysis, len(places))

    ranked = [line for line, _ in sorted(zip(lines, turns, strict=True), key=weight)]
    if not (left := [line.code for line in ranked[_MOST_REASONS:]]):
        return ranked, []
    codes = ", ".join(left[:5]) + (", …" if left[5:] else ".")
    text = f"The report has {count(len(left), 'more kind')} of warning: {codes}"
    return ranked[:_MOST_REASONS], [VerdictLine("aside", plain(text))]


def _beside(answers: list[VerdictLine], reasons: list[VerdictLine]) -> list[VerdictLine]:
    """A caveat follows the last answer that it undermines. Other reasons follow them all."""

    def place(line: VerdictLine) -> int:
        undermined = [
            number
            for number, answer in enumerate(answers)
            if line.role == "caveat"
            and answer.finding
            and (None in (line.suite, answer.suite) or line.suite == answer.suite)
            and line.arm in (None, answer.arm, answer.finding["baseline"])
        ]
        return max(undermined, default=len(answers))

    placed = [*enumerate(answers), *((place(line), line) for line in reasons)]
    return [line for _, line in sorted(placed, key=lambda pair: pair[0])]


def _with_doubts(lines: list[VerdictLine], findings: pl.DataFrame) -> list[VerdictLine]:
    """A clear answer names each check that undermines it, unless that check's own line is right below."""
    checks = matching(findings, analysis=outline.CHECKS, by=None).filter(pl.col("level") != "info")
    marked = list(lines)
    for number, line in enumerate(lines):
        if line.role != "answer" or line.tone not in CLEAR or not line.finding:
            continue
        own = checks if line.suite is None else matching(checks, suite=line.suite)
        arms = [arm for arm in (line.arm, line.finding["baseline"]) if arm]
        own = own.filter(pl.col("arm").is_in(arms).fill_null(True))
        below = {one.code for one in takewhile(lambda one: one.role != "answer", lines[number + 1 :])}
        if codes := sorted(set(own["code"]) - below):
            marked[number] = replace(line, text=f"{line.text} In doubt: {', '.join(codes)}.")
    return marked


def _gaps(result: Result, *, answered: bool) -> list[VerdictLine]:
    """What keeps an arm from being compared or, with no answer at all, an analysis from running."""
    skipped, ran = matching(result.skipped, by=None), outline.analyses(result.estimates)
    idle = [name for name in outline.analyses(skipped) if name not in ran]
    arms = matching(skipped, analysis="compare", metric="gain")
    if idle and "arms" in result.tables and result.tables["arms"]["episodes"].sum() == 0:
        text = "These logs hold no episodes, so they cannot show a gain. Add the logs of the agent's tasks."
    elif arms["arm"].count():
        who = all_of(arms["arm"].drop_nulls().unique(maintain_order=True), _MOST_NAMED)
        where = " in some suites" * bool(matching(result.estimates, metric="gain", arm=arms["arm"][0]).height)
        text = f"A comparison for {who}{where} needs {_main_need(arms)}"
    elif idle and not answered:
        text = f"The {idle[0]} analysis needs {_main_need(matching(skipped, analysis=idle[0]))}"
    else:
        return []
    return [VerdictLine("aside", plain(text, _LONGEST))]


def _main_need(skipped: pl.DataFrame) -> str:
    """An analysis lists its main metric first. Where arms lack different things for it, the commonest."""
    needs = Counter[str](skipped.filter(metric=skipped["metric"][0])["needs"])
    others = " Some arms need something else." if len(needs) > 1 else ""
    return f"{needs.most_common(1)[0][0].removesuffix('.')}.{others}"
