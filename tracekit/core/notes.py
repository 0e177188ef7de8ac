"""What reading the logs had to decide, kept so that nothing is decided silently."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["info", "warning", "problem"]


@dataclass(frozen=True, order=True)
class Note:
    """One remark on a source. A warning or a problem is also a finding of every Result."""

    code: str
    level: Level
    message: str
    source: str = ""
