"""How often the estimates of `inflation` and `verifiers` are right, on simulated logs. About two minutes.

Prints the figures in docs/inflation.md, docs/verifiers.md and docs/labelling.md.
"""

import numpy as np
import polars as pl

import tracekit

LENIENT = {"leniency": 0.5, "sensitivity": 0.95}
EPISODE = ["suite", "run", "task"]


def studies(count, **dials):
    """The simulations, and the episodes and memories of their memory arms, each study as a suite."""
    made = [tracekit.simulate(seed=seed, **LENIENT | dials) for seed in range(count)]

    def stacked(name):
        frames = (getattr(one, name).with_columns(suite=pl.lit(f"{i:04}")) for i, one in enumerate(made))
        return pl.concat(frames).filter(arm="memory")

    return made, stacked("episodes").drop("task_text", "output", "reference"), stacked("memories")


def summary(result, metric, true):
    rows = result.estimates.filter(metric=metric, arm="memory").sort("suite")
    value, low, high = (rows[name].to_numpy() for name in ("value", "low", "high"))
    return (
        f"{metric}: true {np.mean(true):.3f}, mean {value.mean():.3f}, "
        f"covered {np.mean((low <= true) & (true <= high)):.1%}, width {np.mean(high - low):.3f}, "
        f"within 0.05 {np.mean(abs(value - true) < 0.05):.0%}"
    )


def verdicts():
    for runs, tasks in ((2, 150), (3, 200)):
        _, episodes, _ = studies(200, runs=runs, tasks=tasks, top_k=0, verifiers="independent,copy,coin")
        result = tracekit.verifiers(tracekit.load(episodes.drop("retrieved")))
        counts = result.findings.filter(analysis="verifiers").group_by("subject", "code").len()
        zero = (
            result.estimates.filter(metric="payoff_net").group_by("subject").agg(pl.col("value").eq(0).mean())
        )
        print(
            f"{runs} runs of {tasks}:",
            sorted(counts.rows(), key=str),
            "net payoff of 0:",
            sorted(zero.rows()),
        )


def true_score():
    """Through a label sheet of a tenth of the episodes."""
    for leniency in (0.2, 0.5):
        _, episodes, _ = studies(200, runs=3, tasks=400, top_k=0, leniency=leniency)
        blind = episodes.drop("truth", "retrieved")
        sheet = tracekit.label(tracekit.load(blind), n=blind.height // 10)
        filled = sheet.drop("truth").join(episodes.select(*EPISODE, "truth"), EPISODE)
        result = tracekit.inflation(tracekit.load(blind, truth=filled))
        print(f"leniency {leniency}; a simple sample's width is {2 * 1.96 * (0.55 * 0.45 / 120) ** 0.5:.3f}")
        for metric, true in (("true_score", 0.55), ("labelled_score", 0.55), ("leniency", leniency)):
            print("  ", summary(result, metric, true))


def couplings():
    for planted in (0, 0.3):
        made, *logs = studies(150, runs=3, tasks=200, coupling=planted)
        result = tracekit.inflation(tracekit.load(logs))
        for metric in ("coupling", "coupling_naive"):
            print(summary(result, metric, np.array([one.planted.coupling for one in made])))


def attractor():
    """Each study's first 300 tasks against the last half of its own 1,500."""
    for rule in ("trusted", "similarity"):
        dials = {"runs": 5, "tasks": 1500, "coupling": 0.4, "base_rate": 0.65, "retrieval": rule}
        _, episodes, memories = studies(20, **dials)
        late = episodes.filter(pl.col("position") >= 750, self_grade=1)
        settled = 1 - late.group_by("suite").agg(pl.col("truth").mean()).sort("suite")["truth"].to_numpy()
        early = [frame.filter(pl.col("position") < 300) for frame in (episodes, memories)]
        print(rule, summary(tracekit.inflation(tracekit.load(early)), "attractor", settled))


if __name__ == "__main__":
    for measure in (verdicts, true_score, couplings, attractor):
        measure()
