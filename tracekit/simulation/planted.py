"""The true values behind a simulated study: what an analysis of its logs should find."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tracekit.simulation.agent import History
from tracekit.simulation.dials import Dials
from tracekit.simulation.world import World, memory_level


@dataclass(frozen=True, eq=False)
class Planted:
    """True values, named after the metrics that estimate them. Drift and an episode's luck are not in them.

    What coupling and harmful memories cost depends on what was retrieved, so it is averaged over this
    study's own episodes. Everything else is exact.
    """

    dials: Dials
    baseline_score: float
    score: float
    # All faults included, so it differs from the dial when another fault moves the score.
    gain: float
    gain_by_order: dict[str, float]
    default_advantage: float | None
    learning_slope: float
    # Spearman's correlation of position with true ease: negative for an order that runs easy to hard.
    curriculum: dict[str, float | None]
    # Its mean along the stream.
    leniency: float
    sensitivity: float
    # Below the dial where hard tasks had less chance than that to lose.
    coupling: float
    # One row for each faulty memory: order, run, memory_id, fault.
    bad_memories: pl.DataFrame


def true_values(world: World, history: History, bad_memories: pl.DataFrame, dials: Dials) -> Planted:
    """Work out the true values from the chances that the agents had."""
    level = memory_level(world, dials)
    baseline = world.chance(np.full_like(level, dials.base_rate))
    lift = world.chance(level) - baseline - history.lost_to_harm - history.lost_to_coupling
    gains = lift.reshape(dials.orders, -1).mean(axis=1)
    exposure = history.wrong_share.sum()
    return Planted(
        dials=dials,
        baseline_score=dials.base_rate,
        score=dials.base_rate + float(gains.mean()),
        gain=float(gains.mean()),
        gain_by_order=dict(zip(world.order_names, gains.tolist(), strict=True)),
        default_advantage=float(gains[0] - gains[1:].mean()) if dials.orders > 1 else None,
        learning_slope=dials.learning,
        curriculum={name: _curriculum(world, order) for order, name in enumerate(world.order_names)},
        leniency=dials.leniency + dials.hacking / 2,
        sensitivity=dials.sensitivity,
        coupling=float(history.lost_to_coupling.sum() / exposure) if exposure else dials.coupling,
        bad_memories=bad_memories,
    )


def _curriculum(world: World, order: int) -> float | None:
    ease = world.ease[world.sequences[order]]
    if np.ptp(ease) == 0:
        return None
    return float(np.corrcoef(np.arange(len(ease)), ease.argsort().argsort())[0, 1])
