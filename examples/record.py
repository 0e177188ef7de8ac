"""Record the study: `python -m examples.record FOLDER`. Run it again to go on after an interruption."""

import argparse
import itertools
import random
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from examples.agent import ARMS, Agent
from examples.tasks import Task, make_tasks
from tracekit import Recorder

if TYPE_CHECKING:
    from examples.model import Model


def orders_of(tasks: list[Task]) -> dict[str, list[Task]]:
    """The default order runs from the easy topics to the hard ones."""
    shuffles = {f"shuffle{seed}": random.Random(seed).sample(tasks, len(tasks)) for seed in (1, 2)}
    return {"default": tasks, **shuffles}


def record(model: "Model", folder: Path, *, per_topic: int = 15, runs: int = 2) -> None:
    """Every arm through every order, `runs` times."""
    orders = orders_of(make_tasks(per_topic, seed=0))
    for run, order, arm in itertools.product(range(1, runs + 1), orders, ARMS):
        about = {} if arm == "no-memory" else {"baseline": "no-memory", "updates": "memory", "signal": "self"}
        with Recorder(
            folder / arm / f"{order}-run{run}.jsonl",
            suite="short-tasks",
            arm=arm,
            order=order,
            run=run,
            resume=True,
            model=model.name,
            grader_model=None if arm == "no-memory" else model.name,
            **about,
        ) as log:
            agent = Agent(model, arm, log)
            for task in orders[order][log.position :]:
                # A seed for each episode, so that an interruption changes nothing.
                agent.solve(task, seed=zlib.crc32(f"{arm} {order} {run} {task.id}".encode()))
        print(f"{log.path}: {log.position} episodes", flush=True)


if __name__ == "__main__":
    from examples.model import Model

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    record(Model(), parser.parse_args().folder)
