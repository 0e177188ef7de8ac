"""How the frozen store was made, from invented logs. It stands for stores that people keep: never remake it.

A later format version gets a folder of its own. The logs were read from fsspec's memory, so that the store
names no machine's folders.
"""

import json
import tarfile
import tempfile
from pathlib import Path

import fsspec

import tracekit
from tracekit.core.tables import TABLES

HERE = Path(__file__).parent
URL = "memory://version1"
OPTIONS = {"pattern": "bank_{position}.jsonl", "skip_bad": True}

RUN = {"suite": "shop", "arm": "agent", "order": "default", "run": "1"}
EPISODE = {
    **RUN,
    **{"baseline": "plain", "model": "m-1", "grader_model": "m-2", "updates": "memory", "signal": "self"},
    **{"task": "007", "position": 0, "group": "cart", "split": "stream", "status": "ok", "weight": 2},
    **{"truth": 1, "self_grade": 0.5, "grades": {"judge": 0.25, "mood": "unsure"}, "level": 3},
    **{"task_text": "Buy a café.", "output": "Done.", "reference": "Done", "feedback": "Right."},
    **{"tokens": 120, "cost": 0.01, "seconds": 2.5, "started_at": "2025-03-01T10:00:00Z"},
    "steps": [
        {"role": "assistant", "action": "pay", "content": "Paying.", "observation": "No", "error": "402"}
    ],
    "retrieved": [{"memory_id": "m1", "score": 1, "similarity": 0.75}],
}
MEMORY = {**RUN, "memory_id": "m1", "text": "Pay last.", "position": 0, "source_task": "007", "score": 1}
LOGS = {
    "agent.jsonl": [EPISODE, {**RUN, "task": "008", "truth": "maybe"}, MEMORY],
    # A series, which is one source under a name of its own.
    "other/bank_0.jsonl": [{"text": "Open the cart first."}],
    "other/bank_1.jsonl": [{"text": "Sort by price."}],
    # Enough small files to share parts; their positions are settled, so their staged rows differ.
    **{
        f"plain/{run}.jsonl": [{"suite": "shop", "arm": "plain", "run": run, "task": "007", "truth": run % 2}]
        for run in range(32)
    },
}


def put(name, rows):
    with fsspec.open(f"{URL}/{name}", "w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return f"{URL}/{name}"


def rows_of(study):
    return {table: json.loads(study.scan(table).collect().write_json()) for table in TABLES}


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, tarfile.open(HERE / "store.tar.gz", "x:gz") as archive:
        store = Path(folder, "store")
        names = [put(name, rows) for name, rows in LOGS.items()]
        tracekit.ingest(names[:3], store, **OPTIONS)
        tracekit.ingest(URL, store, **OPTIONS)
        archive.add(store, "store", filter=anonymous)
        tables = (
            f'"{table}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]"
            for table, rows in rows_of(tracekit.load(store)).items()
        )
        (HERE / "tables.json").write_text("{\n" + ",\n".join(tables) + "\n}\n")
