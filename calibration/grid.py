"""Tables of designs, and running one design."""

import math
import os
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from calibration.figures import Figure, Outcomes

SEED = 20261225


@dataclass(frozen=True)
class Table:
    """`measure(rng, count, **dials)` simulates and analyses `count` studies, and gives each column.

    `designs` has the dials of each row. Among them, `studies` overrides the table's number.
    `reasons` says why a design is hard; the page shows that only if one of its figures misses.
    """

    title: str
    text: str
    measure: Callable[..., Mapping[str, Outcomes]]
    studies: int
    designs: Mapping[str, Mapping[str, Any]]
    batch: int = 100
    reasons: Mapping[str, str] = field(default_factory=dict)

    def size(self, design: str, scale: float) -> int:
        """How many studies a design gets."""
        return max(math.ceil(self.designs[design].get("studies", self.studies) * scale), 2)

    def run(self, design: str, scale: float) -> dict[str, Any]:
        """Measure one design. Its seed follows from its name, so no other design can change its figures."""
        rng = np.random.default_rng([SEED, zlib.crc32(f"{self.title}/{design}".encode())])
        dials = {name: value for name, value in self.designs[design].items() if name != "studies"}
        size, started = self.size(design, scale), _cpu_seconds()
        counts = [min(self.batch, size - done) for done in range(0, size, self.batch)]
        batches = [self.measure(rng, count, **dials) for count in counts]
        figures = {name: asdict(Figure.of([batch[name] for batch in batches])) for name in batches[0]}
        return {"studies": size, "seconds": round(_cpu_seconds() - started, 1), "figures": figures}


def _cpu_seconds() -> float:
    children = os.times()
    return time.process_time() + children.children_user + children.children_system
