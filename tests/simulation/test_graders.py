"""The dials for graders, retrieval rules and labels, counted without any tracekit estimator."""

import numpy as np
import polars as pl
import pytest

from tests.simulation.test_dials import arm, retrievals
from tracekit import TracekitError, simulate

truth, own = pl.col("truth"), pl.col("self_grade")


def test_verifiers_err_as_planted_and_change_no_other_draw():
    dials = {"runs": 50, "top_k": 0, "leniency": 0.4}
    study = simulate(verifiers="independent,twin,echo,copy,coin", verifier_error=0.2, **dials)
    plain, rows = simulate(**dials).episodes, arm(study, "memory")
    assert study.episodes.select(plain.columns).equals(plain)

    def differ(name, other, where=True):
        return rows.filter(where).select((pl.col(f"grade.{name}") != other).mean()).item()

    assert differ("independent", truth, own != truth) == pytest.approx(0.2, abs=0.03)
    assert differ("twin", pl.col("grade.independent")) == pytest.approx(0.3 * 0.32, abs=0.01)
    assert differ("echo", truth, own != truth) == pytest.approx(0.7 + 0.3 * 0.2, abs=0.03)
    assert differ("copy", own) == 0
    assert differ("coin", truth) == pytest.approx(0.5, abs=0.02)


def test_graded_scores_keep_their_verdicts():
    plain, graded = (arm(simulate(leniency=0.4, coupling=0.3, graded=g), "memory") for g in (0, 1))
    assert graded["self_grade"].n_unique() > 50
    assert ((graded["self_grade"] >= 0.5) == (plain["self_grade"] == 1)).all()


@pytest.mark.parametrize(("rule", "odds"), [("similarity", 1), ("score", np.e**2)])
def test_retrieval_favours_high_rewards_by_its_temperature(rule, odds):
    study = simulate(tasks=300, runs=40, top_k=1, topics=1, retrieval=rule, temperature=0.5)
    shown, stored = retrievals(study)["score"].mean(), study.memories["score"].mean()
    assert shown / (1 - shown) / (stored / (1 - stored)) == pytest.approx(odds, rel=0.15)


def test_deinflation_only_lowers_rewards_and_wins_back_score():
    dials = {"runs": 20, "leniency": 0.6, "coupling": 0.4, "verifiers": "independent"}
    before, after = simulate(**dials), simulate(deinflate=1, **dials)
    lowest = arm(after, "memory").select(pl.min_horizontal(own, "grade.independent")).to_series()
    assert (after.memories["score"] == lowest).all()
    assert after.planted.gain > before.planted.gain + 0.08


def test_hacking_raises_leniency_along_the_stream():
    failed = arm(simulate(runs=100, top_k=0, leniency=0.1, hacking=0.6), "memory").filter(truth=0)
    line = np.polyfit(failed["position"] / 199, failed["self_grade"], 1)
    assert line == pytest.approx([0.6, 0.1], abs=0.04)


def test_a_share_is_labelled_with_its_weight():
    episodes = simulate(runs=20, top_k=0, labelled=0.25).episodes
    assert episodes.drop_nulls("truth")["weight"].sum() == pytest.approx(episodes.height, rel=0.06)


@pytest.mark.parametrize(
    "dials", [{"retrieval": "best"}, {"retrieval": ""}, {"verifiers": "judge"}, {"verifiers": 2}]
)
def test_an_unknown_word_is_refused(dials):
    with pytest.raises(TracekitError, match=r"expected (one|any) of"):
        simulate(**dials)
