"""Error rates of `harmful` and `spreading` in simulation: python -m benchmarks.lineage_rates [STUDIES]"""

import sys

import tracekit
from tests.memory import worlds


def found(studies: int) -> None:
    """A planted harmful memory in each of three runs, beside three baseline runs."""
    for tasks, harm in ((100, 0.3), (200, 0.3), (400, 0.3), (400, 0.2), (800, 0.2)):
        hits = others = 0
        for seed in range(studies):
            logs = tracekit.simulate(seed=seed, tasks=tasks, harm=harm, harmful_memories=1)
            planted = set(logs.planted.bad_memories["run", "memory_id"].rows())
            blamed = worlds.blamed(logs.episodes, logs.memories)
            hits, others = hits + len(blamed & planted), others + len(blamed - planted)
        print(f"{tasks} tasks, harm {harm}: found {hits} of {3 * studies}; {others} others blamed")


def innocent(studies: int) -> None:
    """Studies in which the memory in question is blamed."""
    for name, (shown, dials) in worlds.INNOCENT.items():
        logs = (worlds.outcomes(seed, shown, tasks=400, **dials) for seed in range(studies))
        blamed = [worlds.blamed(*frames) for frames in logs]
        suspect = sum(any(memory == "x" for _, memory in some) for some in blamed)
        print(f"{name}: blamed in {suspect} of {studies}; any memory in {sum(map(bool, blamed))}")


def spreading(studies: int) -> None:
    """Phrases that reached ten memories, then banks in which nothing is copied."""
    reached = hits = 0
    for seed in range(studies):
        episodes, memories = worlds.phrases(seed, copying=0.6)
        if memories["text"].str.contains("great circle").sum() >= 10:
            reached, hits = reached + 1, hits + (("0", "m20") in worlds.origins(episodes, memories))
    print(f"copied phrase: its first memory found in {hits} of {reached}")
    for name, dials in worlds.UNSPREAD.items():
        alarms = sum(bool(worlds.origins(*worlds.phrases(seed, **dials))) for seed in range(studies))
        print(f"{name}: flagged in {alarms} of {studies}")


if __name__ == "__main__":
    for measure in (found, innocent, spreading):
        measure(int(sys.argv[1]) if sys.argv[1:] else 100)
