"""How `memory` scales, on simulated logs: python benchmarks/memory_scaling.py"""

import time

import numpy as np
import polars as pl

import tracekit


def bank(size: int) -> tracekit.Study:
    """One run's memories, a fifth of them faulty, with no episodes."""
    logs = tracekit.simulate(tasks=size, runs=1, top_k=0, bad_memories=0.2)
    return tracekit.load(logs.memories)


def own_memories(runs: int, tasks: int) -> tracekit.Study:
    """Episodes that each retrieve three earlier ones."""
    rng = np.random.default_rng(0)
    run, position = np.divmod(np.arange(runs * tasks), tasks)
    earlier = pl.Series((rng.random((run.size, 3)) * position[:, None]).astype(np.int64))
    episodes = pl.DataFrame({"run": run, "position": position, "truth": rng.random(run.size) < 0.5})
    return tracekit.load(
        episodes.with_columns(
            arm=pl.lit("memory"),
            task=pl.col("position").cast(pl.String),
            retrieved=pl.when(pl.col("position") > 0).then(earlier.cast(pl.List(pl.String))),
        )
    )


def seconds(study: tracekit.Study, repeats: int) -> float:
    """The least processor time of some calls, which other work on the machine disturbs least."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        tracekit.memory(study, environment={"tools": ["click", "type"]})
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    small, large = (seconds(bank(size), 3) for size in (10_000, 100_000))
    print(f"10,000 memories: {small:.2f} s; 100,000: {large:.2f} s; ratio {large / small:.1f}")
    print(f"1,000,000 episodes that are their own memories: {seconds(own_memories(10, 100_000), 1):.1f} s")
