"""Seconds of CPU that `memory` takes on a simulated bank: python -m benchmarks.memory_scaling SIZE"""

import sys
import time

import tracekit


def seconds(study: tracekit.Study) -> float:
    start = time.process_time()
    tracekit.memory(study, environment={"tools": ["click", "type"]})
    return time.process_time() - start


if __name__ == "__main__":
    # One run's memories, a fifth of them faulty, with no episodes.
    logs = tracekit.simulate(tasks=int(sys.argv[1]), runs=1, top_k=0, bad_memories=0.2)
    bank = tracekit.load(logs.memories)
    # The first call also pays for imports.
    print(min(seconds(bank) for _ in range(3)))
