"""Write small logs in each native form."""

import csv
import json

import polars as pl

from tracekit.core.tables import TABLES

FORMS = ["jsonl", "json", "csv", "tsv"]


def write(path, rows):
    """Write dicts in the form that the extension names. A str is written as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(rows, str):
        path.write_text(rows, encoding="utf-8", newline="")
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows, indent=1))
    elif path.suffix == ".parquet":
        pl.DataFrame(rows, infer_schema_length=None).write_parquet(path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            names = list(dict.fromkeys(name for row in rows for name in row))
            writer = csv.DictWriter(file, names, delimiter="," if path.suffix == ".csv" else "\t")
            writer.writeheader()
            for row in rows:
                writer.writerow(
                    {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()}
                )
    return path


def episodes(tasks="ab", **fields):
    return [{"arm": "agent", "run": "1", "task": task, "truth": 1, **fields} for task in tasks]


def contents(study, origin=False):
    """Every table's rows, as a rule without where they came from."""
    hidden = [] if origin else ["source_file", "source_line", "source_member", "source_row"]
    return {table: study.scan(table).drop(hidden).collect().to_dicts() for table in TABLES}


def said(study, level):
    return {note.code for note in study.notes if note.level == level}
