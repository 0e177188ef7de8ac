"""Does task order matter?"""

import math
from functools import cache

import numpy as np
from scipy import stats
from scipy.special import expit

import tracekit
from calibration.figures import alarms, power, rate
from calibration.grid import Table
from calibration.reading import analysed
from calibration.worlds.orders import studies

TITLE = "`order`"

_EASE = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
_CHANCE = 0.15 + 0.6 * expit(1.5 * _EASE)
_NOISE = float((_CHANCE * (1 - _CHANCE)).mean())


def _run(rng, count, missing=0.0, baseline=True, **dials):
    logs = studies(count, seed=rng, **dials)
    logs = logs.filter(rng.random(logs.height) >= missing)
    return analysed(tracekit.order, logs if baseline else logs.filter(arm="memory"), count)


def _judged(found, code, planted, least=None):
    return {f"`{code}`": power(found.raised(code), least) if planted else alarms(found.raised(code))}


@cache
def _measured_curriculum(strength: float, clumping: float, runs: int) -> float:
    """The correlation of position with ease as so many runs measure it, over a great many tasks."""
    rng, ease = np.random.default_rng(0), np.tile(_EASE, 10)
    keys = rng.normal(size=ease.size) - strength * ease + clumping * rng.integers(5, size=ease.size)
    return stats.spearmanr(keys, rng.binomial(runs, np.tile(_CHANCE, 10))).statistic if strength else 0.0


def twins(rng, count, *, tasks, advantage=0.0, environment=0.0, curriculum=0.0, clumping=0.0, **dials):
    planted = {"advantage": advantage, "environment": environment, "curriculum": curriculum}
    found = _run(rng, count, tasks=tasks, clumping=clumping, **planted, **dials)
    least, rho = 0.8 if advantage else None, _measured_curriculum(curriculum, clumping, 9)
    return {
        **_judged(found, "default_order_differs", advantage, least),
        **_judged(found, "order_sensitive", advantage or environment),
        **(_judged(found, "order_moves_baseline", environment) if dials.get("baseline", True) else {}),
        **_judged(found, "hidden_curriculum", curriculum),
        **_judged(found, "related_tasks_together", clumping),
        **_judged(found, "early_luck", False),
        "`default_advantage` covers": found.covers("default_advantage", advantage),
        "`curriculum` covers": found.covers("curriculum", rho, arm=None, order="default"),
    }


def shuffles(rng, count, *, tasks=150, drift=0.03, order_sd=0.0, **dials):
    found = _run(rng, count, tasks=tasks, drift=drift, order_sd=order_sd, **dials)
    said = {}
    if not order_sd:
        said["`default_order_differs`"] = alarms(found.raised("default_order_differs"))
        said["`default_advantage` covers"] = found.covers("default_advantage", 0.0)
    if "shuffle_sd" not in dials:
        share = order_sd**2 / (order_sd**2 + drift**2 + _NOISE / tasks)
        said |= _judged(found, "order_sensitive", order_sd)
        if dials.get("runs", 3) > 1:
            said["`order_share` covers"] = found.covers("order_share", share)
    return said


def luck(rng, count, *, tasks=300, drift=0.0, luck=0.0, **dials):
    found = _run(rng, count, tasks=tasks, drift=drift, luck=luck, baseline=False, **{"orders": 1} | dials)
    early, late = _NOISE / (tasks // 4), _NOISE / (tasks - tasks // 4)
    spread = math.sqrt((drift**2 + early) * (drift**2 + luck**2 * early + late))
    return {
        **_judged(found, "early_luck", luck),
        "Correlation above 0": rate(found.column("early_luck", "low") > 0),
        "It covers": found.covers("early_luck", (drift**2 + luck * early) / spread),
    }


def prerequisites(rng, count, *, prerequisite=0.0, **dials):
    found = _run(rng, count, runs=1, learning=0.3, prerequisite=prerequisite, baseline=False, **dials)
    if not prerequisite:
        return {"`prerequisite`": alarms(found.raised("prerequisite"))}
    return {
        "`prerequisite`": power(found.raised("prerequisite", subject="0 -> 1")),
        "It covers, where found": found.covers("prerequisite", prerequisite, subject="0 -> 1"),
    }


TWINS = Table(
    "Each test with its fault planted and not",
    "An arm and its baseline, each with 3 orders of 3 runs that drift by 3 points. A finding counts for "
    "any arm or order. `curriculum` is set against the correlation with ease as nine runs measure it, which "
    "is weaker than that with true ease. `clumping` describes one fixed sequence, so it has no interval.",
    twins,
    800,
    {
        "Learning only; 40 tasks, 5% missing": {
            "tasks": 40,
            "learning": 0.3,
            "missing": 0.05,
            "studies": 2000,
        },
        "Nothing; 300 tasks": {"tasks": 300},
        "Learning only; 100 tasks; no baseline": {"tasks": 100, "learning": 0.3, "baseline": False},
        "The default order lifts both arms by 14; 150 tasks": (
            {"tasks": 150, "environment": 0.14, "studies": 400}
        ),
        "It lifts the arm by 14, with a curriculum and clumping; 300 tasks": (
            {"tasks": 300, "advantage": 0.14, "curriculum": 0.5, "clumping": 1.0, "studies": 400}
        ),
    },
)
SHUFFLES = Table(
    "Other layouts of orders",
    "150 tasks, drift 3. Where shuffles differ among themselves, the default order equals their mean over "
    "all shuffles.",
    shuffles,
    600,
    {
        "2 orders of 2 runs": {"orders": 2, "runs": 2},
        "5 orders of 1 run, shared with the baseline": {"orders": 5, "runs": 1},
        "4 orders of 3 runs; shuffles differ (SD 5)": {"orders": 4, "shuffle_sd": 0.05},
        "3 orders of 3 runs; shuffles differ (SD 5)": {"orders": 3, "shuffle_sd": 0.05},
        "5 orders of 3 runs; all orders differ (SD 5)": (
            {"orders": 5, "order_sd": 0.05, "baseline": False, "studies": 400}
        ),
    },
    reasons={
        "3 orders of 3 runs; shuffles differ (SD 5)": "With two shuffles the interval speaks of those two, "
        "as its `method` says. Run three or more.",
    },
)
LUCK = Table(
    "Early luck against drift",
    "One arm on 300 tasks. Luck is the share of the first quarter's chance surprise that stays for the rest "
    "of the run. Drift raises the correlation too, which is why the finding needs more than that.",
    luck,
    600,
    {
        "20 runs; drift 5": {"runs": 20, "drift": 0.05},
        "6 orders of 1 run; drift 5": {"orders": 6, "runs": 1, "drift": 0.05},
        "3 orders of 3 runs; drift 8; learning; 10% missing": (
            {"orders": 3, "runs": 3, "drift": 0.08, "learning": 0.3, "missing": 0.1}
        ),
        "20 runs; luck 0.8": {"runs": 20, "luck": 0.8, "studies": 200},
        "20 runs; luck 0.8; drift 3": {"runs": 20, "luck": 0.8, "drift": 0.03, "studies": 200},
        "3 orders of 3 runs; luck 1.5": {"orders": 3, "runs": 3, "luck": 1.5, "studies": 200},
    },
)
PREREQUISITES = Table(
    "Prerequisites",
    "One arm that learns, with one run in each order.",
    prerequisites,
    400,
    {
        "24 orders of 12 tasks": {"orders": 24, "tasks": 12},
        "40 orders of 30 tasks": {"orders": 40, "tasks": 30, "studies": 300},
        "40 orders of 30 tasks; one task goes from 10% to 90%": (
            {"orders": 40, "tasks": 30, "prerequisite": 0.8, "studies": 100}
        ),
    },
)
TABLES = (TWINS, SHUFFLES, LUCK, PREREQUISITES)
