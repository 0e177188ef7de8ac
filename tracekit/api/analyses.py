"""The public function of each analysis, and of the report. Its docstring is also its command's help."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from tracekit.analysis import registry
from tracekit.core.options import ReportOptions
from tracekit.core.options.behaviour import BehaviourOptions
from tracekit.core.options.common import AnalysisOptions
from tracekit.core.options.config import checked, settled
from tracekit.core.options.grading import InflationOptions, VerifierOptions
from tracekit.core.options.keywords import keywords
from tracekit.core.options.memory import MemoryOptions
from tracekit.core.options.monitor import MonitorOptions
from tracekit.core.options.option import table

if TYPE_CHECKING:
    from tracekit.analysis.common.runner import Shown
    from tracekit.analysis.gate import Gate
    from tracekit.core.result import Result
    from tracekit.store.study import Study


@keywords(ReportOptions)
def report(study: Study, **options: Unpack[ReportOptions]) -> Result:
    """Run every analysis that the logs support, and give the verdict.

    What the logs cannot show is listed, with what to log or run to show it.

    >>> import polars as pl, tracekit
    >>> rows = pl.DataFrame({"task": ["a", "b", "c"], "truth": [1, 0, 1]})
    >>> report(tracekit.load(rows)).skipped.is_empty()
    False
    """
    return _analyse("report", study, options)


@keywords(AnalysisOptions)
def compare(study: Study, **options: Unpack[AnalysisOptions]) -> Result:
    """Does each arm beat its baseline?

    Gives each arm's score and gain, with an interval that allows for both the choice of tasks and the drift
    of whole runs. A verdict needs two or more runs of the arm.

    >>> import tracekit
    >>> study = tracekit.load(tracekit.simulate(gain=0.2, runs=4, tasks=200).episodes)
    >>> "improves" in compare(study).findings["code"]
    True
    """
    return _analyse("compare", study, options)


@keywords(AnalysisOptions)
def variance(study: Study, **options: Unpack[AnalysisOptions]) -> Result:
    """How much do runs of one arm differ?

    Gives the spread of run scores beside the baseline's, the share of tasks that flip between runs, and
    pass@k.

    >>> import tracekit
    >>> study = tracekit.load(tracekit.simulate(runs=4, tasks=50).episodes)
    >>> "run_sd" in variance(study).estimates["metric"]
    True
    """
    return _analyse("variance", study, options)


@keywords(AnalysisOptions)
def order(study: Study, **options: Unpack[AnalysisOptions]) -> Result:
    """Does the result depend on the order of the tasks?

    Tests whether runs differ more between orders than within them, and whether the default order beats its
    shuffles. Looks for a curriculum, related tasks side by side, prerequisites and early luck.

    >>> import tracekit
    >>> logs = tracekit.simulate(orders=3, order_effect=0.2, curriculum=0.8)
    >>> result = order(tracekit.load([logs.episodes, logs.memories]))
    >>> sorted(set(result.findings.filter(level="warning")["code"]))
    ['default_order_differs', 'hidden_curriculum', 'order_sensitive']
    """
    return _analyse("order", study, options)


@keywords(AnalysisOptions)
def learning(study: Study, **options: Unpack[AnalysisOptions]) -> Result:
    """Does the agent get better with experience?

    Gives the learning curve as logged and for the same task, scores over attempts against the baseline's
    own retries, forgetting, the gain on held-out tasks, and whether outputs collapse.

    >>> import tracekit
    >>> study = tracekit.load(tracekit.simulate(learning=0.3, orders=3, tasks=300).episodes)
    >>> "learns" in learning(study).findings["code"]
    True
    """
    return _analyse("learning", study, options)


@keywords(InflationOptions)
def inflation(study: Study, **options: Unpack[InflationOptions]) -> Result:
    """Does the agent grade its own failures as successes?

    Sets the self-grades against the truth, and measures how much of the trusted memory is wrong, how often
    it is reused and what that costs. With truth on a sample only, estimates the true score.

    >>> import tracekit
    >>> logs = tracekit.simulate(leniency=0.4)
    >>> "inflated" in inflation(tracekit.load(logs.episodes)).findings["code"]
    True
    """
    return _analyse("inflation", study, options)


@keywords(VerifierOptions)
def verifiers(study: Study, **options: Unpack[VerifierOptions]) -> Result:
    """Can a second grade catch the failures that the agent passes?

    For each grade.NAME: whether it tracks the truth, whether it errs independently of the self-grade, and
    what using it would pay. With no truth, how far the graders agree.

    >>> import tracekit
    >>> logs = tracekit.simulate(leniency=0.4, verifiers="independent,copy")
    >>> result = verifiers(tracekit.load([logs.episodes, logs.memories]))
    >>> result.findings.select("subject", "code").rows()
    [('independent', 'verifier_independent'), ('copy', 'verifier_echoes')]
    """
    return _analyse("verifiers", study, options)


@keywords(BehaviourOptions)
def behaviour(study: Study, **options: Unpack[BehaviourOptions]) -> Result:
    """What does the agent do differently once it has a memory?

    Sets its steps, repeats, actions and failed actions against the baseline's, traces a bad habit to the
    memory that taught it, and shows where a passing and a failing run part ways.

    >>> import tracekit
    >>> logs = tracekit.simulate(habit=0.6, runs=4, tasks=80)
    >>> result = behaviour(tracekit.load([logs.episodes, logs.memories]))
    >>> result.findings.filter(code="bad_habit")["subject"].to_list()
    ['call_api']
    """
    return _analyse("behaviour", study, options)


@keywords(MemoryOptions)
def memory(study: Study, **options: Unpack[MemoryOptions]) -> Result:
    """What is in the memory, and which of it is bad?

    Flags faulty memories, quoting the evidence, traces where they spread and says what the memory writer
    was never told.

    >>> import polars as pl, tracekit
    >>> bank = pl.DataFrame({"memory_id": ["a", "b"], "text": ["Never use the API.", "Call the API."]})
    >>> result = memory(tracekit.load(bank), environment={"tools": ["click", "type"]})
    >>> result.findings.filter(code="unsupported_action")["subject"].to_list()
    ['b']
    """
    return _analyse("memory", study, options)


@keywords(AnalysisOptions)
def rank(study: Study, **options: Unpack[AnalysisOptions]) -> Result:
    """Which arms are better than which?

    Compares every two arms on the tasks and suites that both have, and gives the best and the worst place
    that each could hold. It needs no baseline.

    >>> import tracekit
    >>> study = tracekit.load(tracekit.simulate(gain=0.2, runs=4).episodes)
    >>> rank(study).estimates.filter(metric="rank", arm="memory")["high"].max()
    1.0
    """
    return _analyse("rank", study, options)


@keywords(AnalysisOptions)
def design(study: Study, **options: Unpack[AnalysisOptions]) -> Result:
    """How was the study run, and what in it would mislead?

    Lists each arm's runs, tasks and errors, and where its fields came from. Checks for identical or
    incomplete runs, errors scored as failures, stray scores, labels that are no random sample, and names
    that are alike. Every other analysis runs these checks first.

    >>> import tracekit
    >>> import polars as pl
    >>> rows = pl.DataFrame({"task": list("abcde"), "truth": [1, 0, 1, 1, -1]})
    >>> design(tracekit.load(rows)).findings["code"].to_list()
    ['stray_score']
    """
    return _analyse("design", study, options)


@keywords(MonitorOptions)
def monitor(study: Study, **options: Unpack[MonitorOptions]) -> Result:
    """Has a live agent, or its grader, changed? Safe to run every night.

    Finds the likeliest change in each arm's score and its date, grades that drift against the labels, and
    the gain over a holdout so far. However often it is run, a false alarm has a chance of at most 5%, unless
    good or bad days come in long streaks.

    >>> import tracekit
    >>> logs = tracekit.simulate(deployment=True, drop=0.2)
    >>> "regressed" in monitor(tracekit.load(logs.episodes)).findings["code"]
    True
    """
    return _analyse("monitor", study, options)


def function(name: str) -> Callable[..., Result]:
    """The function above or, for an analysis that has only its line in the registry, a plain one."""

    def plain(study: Study, **options: Any) -> Result:
        return _analyse(name, study, options)

    if name in globals():
        written: Callable[..., Result] = globals()[name]
        return written
    plain.__name__, plain.__doc__ = name, registry.ANALYSES[name].question
    return keywords(options_of(name))(plain)


def options_of(name: str) -> type:
    """The group of options that an analysis or the report takes."""
    return ReportOptions if name == "report" else registry.ANALYSES[name].options


def prepare(
    name: str, given: Mapping[str, Any], shown: Shown | None = None
) -> tuple[Callable[[Study], Result], Gate]:
    """The analysis and its gate apart, so that a mistyped call is refused before any log is read.

    Without `shown`, any suite's figures can be drawn from the Result.
    """
    from tracekit.analysis.common.runner import run, run_to_show
    from tracekit.analysis.evidence import StudyEvidence
    from tracekit.analysis.gate import Gate
    from tracekit.api.option_files import opened

    known = table(options_of(name))
    options, typed = settled(known, given), checked(known, given)
    # The checks of the design change what the others count, so they are never left unsaid.
    chosen = registry.analyses(*(registry.NAMES if name == "report" else dict.fromkeys(["design", name])))
    gate = Gate(options.pop("fail_on", ()), options.pop("require", ()), tuple(options.get("rule", ())))
    if name != "report":
        flagged = Gate(typed.get("fail_on", ()), typed.get("require", ()), gate.own_rules)
        flagged.check_within(chosen)
        gate = gate.within(chosen) if registry.ANALYSES[name].gated_by_config else flagged
    if name == "monitor":
        # In a report it speaks only of deployments. Asked for by name, it speaks of any logs with times.
        options.setdefault("every", "day")
    if "also" in known:
        options["also"] = (*options.get("also", ()), *gate.rules())
    # Texts are most of a log's bytes, and a question about scores should not wait for them.
    with_texts = name in ("report", "design") or not chosen[0].codes.keys().isdisjoint(gate.fail_on)

    def analyse(study: Study) -> Result:
        over = partial(run_to_show, shown=shown) if shown else run
        result = over(chosen, study, opened(options), with_texts=with_texts)
        answers = ("design",) * (name == "design")
        return replace(result, logs=StudyEvidence(study, options, result.tables), _answers=answers)

    return analyse, gate


def _analyse(name: str, study: Study, given: Mapping[str, Any]) -> Result:
    analyse, gate = prepare(name, given)
    result = analyse(study)
    gate.enforce(result)
    return result
