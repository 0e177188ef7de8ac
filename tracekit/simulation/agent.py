"""The memory loop: retrieve, act, grade itself, write. All runs of an arm advance together."""

from dataclasses import dataclass

import numpy as np

from tracekit.simulation.dials import Dials
from tracekit.simulation.graders import rewards, self_grades
from tracekit.simulation.retrieval import Bank, Retriever
from tracekit.simulation.world import Flags, Floats, Ints, World

EMPTY = -1

# A harmful memory reads as general advice, so it comes up on any topic, in this share of episodes.
HARMFUL_REACH = 0.25


@dataclass(frozen=True)
class History:
    """What happened, runs by positions. Each episode writes one memory, which is known by its position."""

    truth: Flags
    self_grade: Floats
    # What the memory is shown with: the self-grade, unless de-inflation lowered it.
    reward: Floats
    # Has a third axis of slots, each a memory or EMPTY.
    retrieved: Ints
    # The share of the retrieved memories that were trusted and wrong.
    wrong_share: Floats
    # The chance of passing that the harmful memories, and then the wrong ones, took away.
    lost_to_harm: Floats
    lost_to_coupling: Floats


def run_baseline(chance: Floats, dials: Dials) -> Flags:
    """The outcomes of an agent with no memory."""
    return dials.random("outcomes of baseline").random(chance.shape) < chance


def run_with_memory(world: World, chance: Floats, dials: Dials, retriever: Retriever) -> History:
    """Take every run through its order, from an empty bank."""
    shape = chance.shape
    topic = world.topic[world.stream]
    luck = dials.random("outcomes of memory").random(shape)
    if_failed, if_passed = (rewards(np.full(shape, outcome), dials) for outcome in (False, True))
    rng = dials.random("retrieval")

    harmful = _harmful_retrievals(shape, dials)
    unharmed = np.maximum(chance - dials.harm * (harmful != EMPTY).sum(axis=2), 0)
    retrieved = np.concatenate([harmful, np.full((*shape, min(dials.top_k, dials.tasks)), EMPTY)], axis=2)

    truth = np.zeros(shape, dtype=bool)
    reward, wrong_share = np.zeros(shape), np.zeros(shape)
    # The spare last column is what EMPTY indexes.
    trusted_and_wrong = np.zeros((shape[0], shape[1] + 1), dtype=bool)
    runs = np.arange(shape[0])[:, None]
    first = dials.harmful_memories

    for now in range(shape[1]):
        if dials.top_k and now > first:
            bank = Bank(topic[:, first:now], reward[:, first:now])
            priority = retriever(bank, topic[:, now], rng)
            best = (-priority).argsort(axis=1, kind="stable")[:, : dials.top_k]
            picks = np.where(priority[runs, best] > -np.inf, first + best, EMPTY)
            retrieved[:, now, first : first + picks.shape[1]] = picks
        if retrieved.shape[2]:
            shown = retrieved[:, now]
            count = np.maximum((shown != EMPTY).sum(axis=1), 1)
            wrong_share[:, now] = trusted_and_wrong[runs, shown].sum(axis=1) / count

        passed = luck[:, now] < unharmed[:, now] - dials.coupling * wrong_share[:, now]
        truth[:, now], reward[:, now] = passed, np.where(passed, if_passed[:, now], if_failed[:, now])
        trusted_and_wrong[:, now] = (reward[:, now] >= 0.5) & ~passed

    lost_to_coupling = np.minimum(dials.coupling * wrong_share, unharmed)
    return History(
        truth, self_grades(truth, dials), reward, retrieved, wrong_share, chance - unharmed, lost_to_coupling
    )


def _harmful_retrievals(shape: tuple[int, ...], dials: Dials) -> Ints:
    """A slot for each harmful memory. They are a run's first memories, so that they have time to show."""
    memory = np.arange(dials.harmful_memories)
    comes_up = dials.random("harmful").random((*shape, len(memory))) < HARMFUL_REACH
    written = np.arange(shape[1])[:, None] > memory
    return np.where(comes_up & written, memory, EMPTY)
