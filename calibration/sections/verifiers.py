"""Can a second grade catch what the agent passes?"""

from functools import cache

import numpy as np

import tracekit
from calibration.figures import alarms, points, power, rate
from calibration.grid import Table
from calibration.reading import analysed
from calibration.worlds.graders import Graders

TITLE = "`verifiers`"

_RIGHT = {"independent": "verifier_independent", "copy": "verifier_echoes", "coin": "verifier_uninformative"}


def verdicts(rng, count, **dials):
    found = analysed(tracekit.verifiers, Graders(**dials).logs(rng, count, *_RIGHT), count)
    wrong = [found.raised(*set(_RIGHT.values()) - {code}, subject=name) for name, code in _RIGHT.items()]
    useless = [found.column("payoff_net", subject=name) for name in ("copy", "coin")]
    return {
        **{name.title(): power(found.raised(code, subject=name), 0.9) for name, code in _RIGHT.items()},
        "Any wrong verdict": alarms(np.any(wrong, axis=0)),
        "False `shared_errors`": alarms(found.raised("shared_errors")),
        "Both useless ones have a `payoff_net` of 0": rate(np.all(np.equal(useless, 0), axis=0), 0.95),
        "Their mean `payoff_net`": points(np.mean(useless, axis=0)),
    }


def _left(values, *known):
    design = np.column_stack([np.ones(values.size), *known])
    return values - design @ np.linalg.lstsq(design, values)[0]


@cache
def _true_values(name: str) -> dict[str, float]:
    """The textbook formulas, on a million episodes."""
    drawn = Graders(runs=1, tasks=1_000_000).draw(np.random.default_rng(0), 1)
    truth, own, grade, twin = (drawn[key].ravel() for key in ("truth", "self_grade", name, "twin"))
    bias, flagged, wrong = own - truth, (own > grade), (own > truth)

    def correlation(one, other):
        return float(np.corrcoef(one, other)[0, 1])

    return {
        "truth_corr": correlation(grade, truth),
        "error_corr": correlation(grade - truth, bias),
        "error_corr_given_truth": correlation(_left(grade, truth), _left(own, truth)),
        "best_step": np.polyfit(own - grade, bias, 1)[0],
        "payoff": correlation(bias, own - grade) ** 2,
        "payoff_net": 1 - _left(truth, own, grade).var() / _left(truth, own).var(),
        "flag_precision": wrong[flagged].mean(),
        "flag_recall": flagged[wrong].mean(),
        "shared_error": correlation(_left(grade, truth), _left(twin, truth)),
    }


def intervals(rng, count, *, name, **dials):
    found = analysed(tracekit.verifiers, Graders(**dials).logs(rng, count, name, "twin"), count)
    return {
        f"`{metric}`": found.covers(metric, true, subject=name + " & twin" * (metric == "shared_error"))
        for metric, true in _true_values(name).items()
    }


VERDICTS = Table(
    "Verdicts",
    "How often each planted verifier gets the right verdict, with a leniency of 0.5: an independent one that "
    "errs on a tenth, a copy of the self-grade, and a coin. `verifier_inconclusive` is not a wrong verdict.",
    verdicts,
    400,
    {
        "3 runs of 200 tasks": {},
        "3 runs of 400 tasks; drift 5": {"tasks": 400, "drift": 0.05},
        "2 runs of 150 tasks": {"runs": 2, "tasks": 150},
    },
)
TABLES = (
    VERDICTS,
    Table(
        "Coverage",
        "The echo repeats the self-grade 70% of the time. `shared_error` is with a third grade, which "
        "repeats the independent one as often.",
        intervals,
        500,
        {
            "Independent; 3 runs of 200 tasks; drift 3": {"name": "independent", "drift": 0.03},
            "Independent; 1 run of 100 tasks": {"name": "independent", "runs": 1, "tasks": 100},
            "Echo; 3 runs of 200 tasks; drift 3": {"name": "echo", "drift": 0.03},
        },
        reasons={
            "Echo; 3 runs of 200 tasks; drift 3": "Correlations allow for drift only where a test shows it.",
        },
    ),
)
