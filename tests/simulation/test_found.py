"""The report finds what is planted, and with nothing planted finds no more than chance gives."""

from collections import Counter

import tracekit
from tests.support import codes

BY_CHANCE = {"improves", "harms", "variance_amplified", "order_sensitive", "hidden_curriculum"}


def report(**dials):
    made = tracekit.simulate(**dials)
    return tracekit.report(tracekit.load([made.episodes, made.memories]))


def test_with_nothing_planted_findings_are_rare():
    found = Counter()
    for seed in range(20):
        result = report(seed=seed, tasks=60, runs=3, orders=2)
        found.update(
            codes(result, level="warning") | codes(result, level="problem") | codes(result) & BY_CHANCE
        )
    del found["inconclusive"]
    # At the 5% level, five or more of twenty has a chance of 0.3%.
    assert max(found.values(), default=0) < 5, found
    assert not {"inflated", "duplicate", "task_specific", "false_success"} & set(found)


def test_large_faults_are_all_found():
    faults = {"gain": 0.15, "order_effect": 0.2, "curriculum": 0.7, "leniency": 0.5, "bad_memories": 0.2}
    result = report(tasks=200, runs=8, orders=2, **faults)
    assert codes(result) >= {"improves", "order_sensitive", "hidden_curriculum", "inflated"}
    assert codes(result) >= {"duplicate", "task_specific"}
