"""From paths to sources: walk folders, detect formats, and set stores aside."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tracekit.core.config import suggestion
from tracekit.core.errors import InputError, UsageError
from tracekit.ingestion import outputs
from tracekit.ingestion.naming import natural
from tracekit.ingestion.readers import readers
from tracekit.ingestion.source import File, Reader, Source

PathLike = str | os.PathLike[str]


@dataclass
class Found:
    """What some paths hold."""

    sources: list[Source] = field(default_factory=list)
    stores: list[Path] = field(default_factory=list)
    # Files in folders that no reader knows, and stores inside them.
    passed_over: list[str] = field(default_factory=list)
    # Reports and reviewed banks in folders.
    outputs: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)


def find(paths: Iterable[PathLike], format: str | None, is_store: Callable[[Path], bool]) -> Found:
    """Each file once, in an order that does not depend on that of the paths."""
    known = {reader.name: reader for reader in readers()}
    if format is not None and format not in (*known, "native"):
        raise UsageError(f'There is no format "{format}". {suggestion(format, (*known, "native"))}')
    chosen = [one for one in known.values() if format in (None, one.name, "native" if one.plain else None)]
    found = Found()
    files: dict[Path, File] = {}
    named: set[Path] = set()
    inner: list[Path] = []
    for given in paths:
        path = Path(given).expanduser()
        found.paths.append(str(given))
        if not os.fspath(given) or not os.path.exists(path):  # noqa: PTH110 (Path.exists can raise)
            raise InputError.at(given, "there is no such file or folder", remedy="Check the path.")
        if is_store(path):
            found.stores.append(path.resolve())
            continue
        if not path.is_dir() and not path.is_file():
            raise InputError.at(given, "it is not a regular file", remedy="Save it to a file first.")
        for each in _walk(path, is_store, inner) if path.is_dir() else [path]:
            # A link keeps its own name, which may be what says the arm and the run.
            file = File(each.parent.resolve() / each.name, str(each))
            real = each.resolve()
            files[real] = min(file, files.get(real, file), key=lambda one: one.name)
            if each is path:
                named.add(real)
    unclaimed = {file.path: file for file in sorted(files.values(), key=lambda one: natural(one.name))}
    explicit = {files[real].path for real in named}
    _set_outputs_aside(found, unclaimed, explicit)
    _claim(found, unclaimed, explicit, chosen, forced=format in known)
    for file in unclaimed.values():
        if file.path in explicit:
            problem = "the format is not one that tracekit knows" if file.head.strip() else "it is empty"
            raise InputError.at(file.shown, problem, remedy=f"The formats are {', '.join(known)}.")
        found.passed_over.append(file.shown)
    # A store beside its logs would count them twice; a folder of nothing but stores means those stores.
    if found.sources:
        found.passed_over += [str(store) for store in inner if store.resolve() not in found.stores]
    else:
        found.stores += [store.resolve() for store in inner]
    found.sources.sort(key=lambda source: natural(source.name))
    found.stores = sorted(set(found.stores))
    return found


def _set_outputs_aside(found: Found, unclaimed: dict[Path, File], explicit: set[Path]) -> None:
    reviewed = outputs.reviewed_banks(unclaimed)
    for path, file in list(unclaimed.items()):
        of_a_review = bool(reviewed) and not reviewed.isdisjoint((path, *path.parents))
        if path not in explicit and (of_a_review or outputs.is_report(file)):
            found.outputs.append(unclaimed.pop(path).shown)


def _claim(
    found: Found, unclaimed: dict[Path, File], explicit: set[Path], chosen: list[Reader], *, forced: bool
) -> None:
    """Each reader in turn takes its files, so a group is whole before a plainer reader sees a piece of it."""
    tests: list[tuple[Reader, Callable[[File], bool]]] = [(reader, reader.detect) for reader in chosen]
    for reader in chosen:

        def by_name(file: File, reader: Reader = reader) -> bool:
            return (forced and file.path in explicit) or file.suffix in reader.suffixes

        tests.append((reader, by_name))
    for reader, test in tests:
        for file in list(unclaimed.values()):
            if file.path in unclaimed and test(file):
                del unclaimed[file.path]
                others = tuple(reader.companions(file, unclaimed)) if reader.companions else ()
                for other in others:
                    unclaimed.pop(other.path, None)
                found.sources.append(Source(reader, (file, *others), found=file.path not in explicit))
                file.forget_head()


def _walk(folder: Path, is_store: Callable[[Path], bool], stores: list[Path]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError.at(error.filename, f"cannot be listed: {error.strerror}", remedy="Check its rights.")

    seen = set()
    for root, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(root)
        repeated = here.resolve() in seen
        seen.add(here.resolve())
        if repeated or is_store(here):
            stores += [] if repeated else [here]
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        # Excel keeps a "~$" file beside a workbook that is open.
        shown = (here / name for name in files if not name.startswith((".", "~$")))
        yield from (path for path in shown if path.is_file())
