"""Write small logs in each native form."""

import csv
import json

import openpyxl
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
    elif path.suffix == ".xlsx":
        book, names = openpyxl.Workbook(), list(dict.fromkeys(name for row in rows for name in row))
        for cells in (names, *([row.get(name) for name in names] for row in rows)):
            book.active.append([json.dumps(v) if isinstance(v, list | dict) or v != v else v for v in cells])
        for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
        book.save(path)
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
