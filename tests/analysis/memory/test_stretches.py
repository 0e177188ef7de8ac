"""A memory that episode after episode is shown costs once, and gives what a row for each would."""

import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tracekit
from tests.analysis.memory.build import bank_of
from tracekit.analysis.bank import frames, links, retrievals
from tracekit.analysis.bank.stretches import Stretches, singly
from tracekit.analysis.memory.effects import effect_fit


def playbooks(seed):
    """Simulated runs that are mostly shown their whole bank, which grows, is rescored and is pruned."""
    rng, episodes, memories = random.Random(seed), [], []
    retries, owners, weights, timed = (rng.random() < chance for chance in (0.3, 0.3, 0.4, 0.8))
    for arm, run in (("baseline", "1"), ("notes", "1"), ("notes", "2"), ("notes", "3")):
        held, key = ["unknown"] * (rng.random() < 0.3), {"arm": arm, "run": run}
        for step in range(120):
            attempt, position = divmod(step, 60) if retries else (0, step)
            place = key | {"attempt": attempt, "position": position}
            shown = held[:] if rng.random() < 0.9 else rng.choices(held, k=len(held) // 2)
            truth = float(rng.random() < (0.1 if "m2" in shown else 0.7))
            row = {"task": f"t{position}", "group": f"g{position // 7 % 3}", "self_grade": rng.randint(0, 1)}
            row |= {"truth": truth if rng.random() < 0.95 else None, "weight": 1 + weights * rng.random()}
            row |= {"owner": f"o{step // 11 % 2}"} if owners else {}
            if arm != "baseline":
                score = [None, 0.0, 1.0][step // 25 % 3]
                row["retrieved"] = [{"memory_id": name, "score": score} for name in shown]
            episodes.append(place | row)
            if arm == "baseline" or rng.random() > 0.25:
                continue
            event = {"op": "add", "memory_id": f"m{step // 8}", "source_task": row["task"]}
            event |= {"score": rng.randint(0, 1), "text": f"The correct answer is {step}."}
            if held and rng.random() < 0.4:
                event |= {"op": rng.choice(["update", "delete"]), "memory_id": rng.choice(held)}
            if event["op"] == "add":
                # Some are shown before they are written.
                held += [name for name in (event["memory_id"], f"m{step // 8 + 1}") if name not in held]
            elif event["op"] == "delete" and rng.random() < 0.7:
                held.remove(event["memory_id"])
            if event["memory_id"] != "unknown":
                memories.append((place if timed else key) | event)
    if seed % 2:
        rng.shuffle(episodes)
    return [pl.DataFrame(rows, infer_schema_length=None) for rows in (episodes, memories)]


def everything(study, **options):
    result = tracekit.report(study, **options)
    return {"estimates": result.estimates, "findings": result.findings, **result.tables}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_stretches_give_what_single_retrievals_do(seed, monkeypatch):
    study, options = tracekit.load(playbooks(seed)), [{}, {"by": "group"}, {"cluster": "group"}][seed % 3]
    with monkeypatch.context() as patch:
        for module in (retrievals, links, frames, effect_fit):
            patch.setattr(module, "_AT_ONCE", 100)
        patch.setattr(retrievals, "_EPISODES_AT_ONCE", 100)
        found = everything(study, **options)
    monkeypatch.setattr(links, "retrieved", lambda suite: singly(retrievals.retrieved(suite)))
    expected = everything(study, **options)
    assert found.keys() == expected.keys() and "memory_uses" in found
    for name, table in expected.items():
        assert_frame_equal(found[name], table, rel_tol=1e-8, abs_tol=1e-10)


@pytest.mark.parametrize("at_once", [70, 10_000])
def test_a_growing_bank_that_is_shown_whole_has_a_row_for_each_memory(at_once, monkeypatch):
    monkeypatch.setattr(retrievals, "_AT_ONCE", at_once)
    memories = [{"memory_id": f"m{n}", "position": 10 * n} for n in range(10)]
    episodes = [
        {"task": f"t{n}", "retrieved": [one["memory_id"] for one in memories if one["position"] < n]}
        for n in range(100)
    ]
    found = bank_of(episodes, memories)
    assert found.retrievals["episode", "times"].rows() == [(10 * n + 1, 99 - 10 * n) for n in range(10)]
    assert found.memories["retrievals"].to_list() == [99 - 10 * n for n in range(10)]


def test_a_stretch_is_parted_where_its_memory_changes():
    events = [(2, "add", 1), (5, "update", 0), (8, "delete", None)]
    found = bank_of(
        [{"task": f"t{n}", "retrieved": ["m"]} for n in range(12)],
        [{"memory_id": "m", "position": at, "op": op, "score": score} for at, op, score in events],
    )
    states = [("early", None), ("known", True), ("known", False), ("deleted", False)]
    assert found.each(found.retrievals)["link", "trusted"].rows() == [one for one in states for _ in range(3)]
    assert "Of the 12 retrievals" in found.unlinked("a")


def test_stretches_agree_with_listing_their_episodes():
    rng = np.random.default_rng(0)
    for _ in range(50):
        some = Stretches(rng.integers(0, 10, 6), rng.integers(1, 6, 6))
        listed = [list(range(first, first + n)) for first, n in zip(some.first, some.times, strict=True)]
        flat, values, labels = np.concatenate(listed), rng.random(14), rng.integers(0, 2, 14)
        assert some.cover(14).tolist() == np.bincount(flat, minlength=14).tolist()
        assert some.sums(values) == pytest.approx([values[one].sum() for one in listed])
        whose, parts = some.cut(labels)
        assert parts.episodes().tolist() == flat.tolist()
        assert np.bincount(whose, parts.times).tolist() == some.times.tolist()
        assert (np.repeat(labels[parts.first], parts.times) == labels[flat]).all()
