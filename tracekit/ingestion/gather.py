"""Stage many sources. This loop is the one place that decides where and in what order that happens."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import PurePath

from tracekit.core.errors import InputError
from tracekit.core.notes import Note
from tracekit.core.wording import count, names
from tracekit.ingestion.find import Found
from tracekit.ingestion.parts import Part, Receipt
from tracekit.ingestion.source import Source
from tracekit.ingestion.stage import NotALog

_MOST_ALIKE = 12


@dataclass
class Gathered:
    """The sources that turned out to be logs."""

    receipts: list[Receipt] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def gather(found: Found, read: Callable[[Source], tuple[Receipt, list[Part]]]) -> Gathered:
    """Read every source. Files in folders that are not logs are passed over, unless nothing else is there."""
    gathered, passed_over = Gathered(), list(found.passed_over)
    refusals = []
    for source in found.sources:
        try:
            receipt, parts = read(source)
        except NotALog as refusal:
            if not source.found:
                raise
            refusals.append(refusal)
            passed_over.append(source.shown)
            if refusal.suspect and source.file.suffix != ".json":
                why = str(refusal).removeprefix(f"{source.shown}: ")
                message = f"{source.file.path.name} looks like a log and was not read: {why}"
                gathered.notes.append(Note("log_passed_over", "warning", message, source.name))
        else:
            gathered.receipts.append(receipt)
            gathered.parts += parts
    listed = names(sorted(PurePath(name).name for name in passed_over), 5)
    if not gathered.receipts and not found.stores:
        if refusals:
            raise refusals[0]
        seen = f"only {listed}" if passed_over else "no files"
        remedy = "Name a log file, or a folder of them."
        raise InputError.at(", ".join(found.paths), f"there are no logs to read: found {seen}", remedy=remedy)
    if passed_over:
        message = f"Passed over {count(len(passed_over), 'file')} with no episodes or memories: {listed}."
        gathered.notes.append(Note("passed_over", "info", message))
    return gathered


def all_notes(receipts: list[Receipt], *others: Iterable[Note]) -> tuple[Note, ...]:
    """Each note once, in an order that does not depend on that of the files."""
    notes = {note for receipt in receipts for note in receipt.notes}.union(*others)
    short = _short_names({receipt.name for receipt in receipts} | {note.source for note in notes})
    notes = {
        replace(note, source=short[note.source], message=_renamed(note, short[note.source])) for note in notes
    }
    kept = []
    for (code, level), group in groupby(sorted(notes), lambda note: (note.code, note.level)):
        alike = list(group)
        if level == "info" and len(alike) > _MOST_ALIKE:
            rest = f"Likewise {count(len(alike) - 3, 'more source')}."
            alike = [*alike[:3], Note(code, level, rest)]
        kept += alike
    return tuple(kept)


def _short_names(paths: set[str]) -> dict[str, str]:
    """The shortest end of each path that tells it from the others, so no note depends on where logs lie."""
    short: dict[str, str] = {}
    depth = 1
    while len(short) < len(paths):
        ends = {path: "/".join(path.split("/")[-depth:]) for path in paths - short.keys()}
        uses = Counter(ends.values())
        short |= {path: end for path, end in ends.items() if uses[end] == 1}
        depth += 1
    return short


def _renamed(note: Note, short: str) -> str:
    name = PurePath(note.source).name
    return short + note.message[len(name) :] if note.message.startswith(f"{name} ") else note.message
