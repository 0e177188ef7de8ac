"""Made-up words for tasks and memories.

A sound lesson fills ten slots at random, so that even a large bank holds no two that are nearly the same.
"""

import numpy as np
import polars as pl

from tracekit.simulation.dials import Dials
from tracekit.simulation.world import Ints

SOUND = ""
FAULTS = ("duplicate", "task_specific", "unsupported_action", "asks_user")

_TOPICS = "billing search calendar maps forum inventory email wiki"
_WORDS = {
    "verb": """check compare inspect review sort filter scan read open expand refresh select count match
        locate trace verify preview group list mark measure note outline rank reload survey test weigh
        examine""",
    "adjective": """visible latest hidden nested pending archived default linked active shared empty pinned
        recent related saved sorted partial optional required original collapsed filtered draft remaining
        outer inner primary secondary oldest longest""",
    "noun": """table form menu header column filter record page panel label field sidebar tab banner folder
        entry heading link dialog toolbar summary footer category thread chart listing profile setting
        attachment comment caption section widget preview index row badge timeline legend notice""",
}
_LESSON = "First {} the {} {}, then {} each {} {} against its {} {} and {} the {}."
_SLOTS = ("verb", "adjective", "noun") * 2 + ("adjective", "noun", "verb", "noun")


def task_table(topic: Ints, dials: Dials) -> pl.DataFrame:
    """Each task's name, topic, text and right answer, in the order of the tasks' numbers."""
    known = _TOPICS.split()
    topics = pl.Series([known[i] if i < len(known) else f"topic{i + 1}" for i in range(topic.max() + 1)])
    rng = dials.random("task texts")
    # Names are dealt at random, so that they give away nothing of an order.
    number = pl.Series(rng.permutation(len(topic)) + 1).cast(pl.String)
    return pl.DataFrame(
        {
            "task": "t" + number.str.zfill(len(str(len(topic)))),
            "group": topics.gather(topic),
            "account": rng.integers(10_000, 100_000, len(topic)),
            "answer": rng.integers(1_000, 10_000, len(topic)),
        }
    ).with_columns(task_text=pl.format("How many {} records does account {} have?", "group", "account"))


def memory_texts(episodes: pl.DataFrame, dials: Dials) -> pl.DataFrame:
    """The `text` that each episode stores and its planted `fault`. Rows are by run, then by position."""
    rng, size = dials.random("memory texts"), episodes.height
    slots = [pl.Series(_WORDS[slot].split()) for slot in _SLOTS]
    words = [pl.lit(slot.gather(rng.integers(len(slot), size=size))) for slot in slots]

    position = np.arange(size) % dials.tasks
    # The first memories stay sound: a copy needs an original, and a harmful memory must look innocent.
    bad = (rng.random(size) < dials.bad_memories) & (position >= max(1, dials.harmful_memories))
    kind = np.where(bad, rng.integers(len(FAULTS), size=size) + 1, 0)
    last_sound = np.maximum.accumulate(np.where(bad, 0, np.arange(size)))

    lesson, fault = pl.col("lesson"), pl.col("fault")
    faulty = {
        "duplicate": lesson.gather(pl.Series(last_sound)),
        "task_specific": pl.format(
            "Account {} has {} {} records, so the answer is {}.", "account", "output", "group", "output"
        ),
        "unsupported_action": pl.format("Call the REST API to {} the {} {} and its {} {}.", *words[3:8]),
        "asks_user": pl.format("Ask the user to {} the {} {} and its {} {}.", *words[3:8]),
    }
    text = pl.coalesce(*(pl.when(fault == name).then(faulty[name]) for name in FAULTS), lesson)
    return episodes.with_columns(
        lesson=pl.format(_LESSON, *words), fault=pl.Series([SOUND, *FAULTS]).gather(kind)
    ).select("fault", text=text)
