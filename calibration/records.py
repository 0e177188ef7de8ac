"""What was measured, kept as one JSON file for each section so that any one can be run again alone."""

import json
import sys
from pathlib import Path

from calibration.figures import Figure
from calibration.sections import section


def read(folder: Path, name: str) -> dict:
    """Each design's record, by table and design."""
    path = folder / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def measure(folder: Path, name: str, scale: float, *, resume: bool) -> None:
    """Run a section, saving after each design. With `resume`, a design on record at this size is kept."""
    old, tables = read(folder, name) if resume else {}, section(name).TABLES
    records = {
        table.title: {
            design: record
            for design, record in old.get(table.title, {}).items()
            if design in table.designs and record["studies"] == table.size(design, scale)
        }
        for table in tables
    }
    for table in tables:
        for design in table.designs:
            if design not in records[table.title]:
                record = records[table.title][design] = table.run(design, scale)
                said = "; ".join(f"{column} {figure}" for column, figure in figures(record).items())
                print(f"{name}: {design} ({record['seconds']:.0f} s): {said}", file=sys.stderr)
                _write(folder / f"{name}.json", records)
    _write(folder / f"{name}.json", records)


def figures(record: dict) -> dict[str, Figure]:
    """A design's figures, by column."""
    return {column: Figure(**fields) for column, fields in record["figures"].items()}


def _write(path: Path, records: dict) -> None:
    """One line for each design, and never half a file."""

    def text(value) -> str:
        return json.dumps(value, ensure_ascii=False)

    tables = (
        f"{text(title)}: {{\n" + ",\n".join(f" {text(k)}: {text(v)}" for k, v in designs.items()) + "\n}"
        for title, designs in records.items()
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text("{" + ",\n".join(tables) + "}\n", encoding="utf-8")
    draft.replace(path)
