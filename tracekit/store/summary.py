"""What an ingest reports."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from tracekit.core.notes import Note
from tracekit.core.tables import TABLES
from tracekit.core.wording import count

_MOST_LISTED = 20


@dataclass(frozen=True)
class SourceSummary:
    """What became of one source: it was added, replaced or unchanged."""

    source: str
    status: str
    format: str
    mapping: dict[str, str]
    rows: dict[str, int]


@dataclass(frozen=True)
class IngestSummary:
    """What an ingest did, or with `dry_run` would do. `rows` are those of the whole store after it."""

    store: str | None
    dry_run: bool
    sources: tuple[SourceSummary, ...]
    rows: dict[str, int]
    notes: tuple[Note, ...]

    def to_dict(self) -> dict[str, Any]:
        """The same, ready for JSON."""
        return vars(self) | {
            "sources": [
                vars(one) | {"mapping": dict(one.mapping), "rows": dict(one.rows)} for one in self.sources
            ],
            "rows": dict(self.rows),
            "notes": list(map(asdict, self.notes)),
        }

    def __str__(self) -> str:
        lines = []
        for one in sorted(self.sources, key=lambda one: one.status == "unchanged")[:_MOST_LISTED]:
            mapping = "".join(f", {name}={path}" for name, path in one.mapping.items())
            lines.append(f"{one.status:<9} {one.source} ({one.format}{mapping}): {_counts(one.rows)}")
        if len(self.sources) > _MOST_LISTED:
            lines.append(f"... and {count(len(self.sources) - _MOST_LISTED, 'more source')}")
        tally = Counter(one.status for one in self.sources)
        done = ", ".join(f"{tally[status]:,} {status}" for status in ("added", "replaced", "unchanged"))
        holds = f"{self.store or 'A store'} {'would hold' if self.dry_run else 'holds'} {_counts(self.rows)}."
        lines.append(f"Sources: {done}. {holds}")
        return "\n".join([*lines, "Dry run: nothing was written."] if self.dry_run else lines)


def _counts(rows: dict[str, int]) -> str:
    nouns = {table: "memory event" if table == "memories" else table.removesuffix("s") for table in TABLES}
    return ", ".join(count(rows[table], nouns[table]) for table in TABLES if rows.get(table)) or "no rows"
