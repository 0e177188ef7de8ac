"""The example agent's loop, with a stand-in for the model."""

import json
import random

import polars as pl
import pytest

import tracekit
from examples.record import record
from examples.tasks import make_tasks


class Guesser:
    name = "guesser"

    def __init__(self, replies=None):
        self.replies = replies

    def reply(self, chat, opening, seed):
        if self.replies is not None:
            self.replies -= 1
            if self.replies < 0:
                raise InterruptedError
        rng = random.Random(f"{seed} {chat}")
        return f" {rng.randint(10, 99)}.", rng.random(), 10

    def chance_of_yes(self, chat):
        return 0.7


def rows(folder):
    lines = (line for path in sorted(folder.rglob("*.jsonl")) for line in path.read_text().splitlines())
    return [json.loads(line) | {"seconds": None} for line in lines]


def test_an_interrupted_recording_ends_the_same(tmp_path):
    record(Guesser(), tmp_path / "whole", per_topic=2, runs=1)
    with pytest.raises(InterruptedError):
        record(Guesser(replies=31), tmp_path / "resumed", per_topic=2, runs=1)
    record(Guesser(), tmp_path / "resumed", per_topic=2, runs=1)
    assert rows(tmp_path / "resumed") == rows(tmp_path / "whole")


def test_only_the_de_inflated_arm_stores_less_than_its_self_grade(tmp_path):
    record(Guesser(), tmp_path, per_topic=2, runs=1)
    study = tracekit.load(tmp_path)
    joined = study.memories.join(
        study.episodes, left_on=["run_key", "source_task"], right_on=["run_key", "task"]
    )
    assert set(joined.filter(pl.col("score") != pl.col("self_grade"))["arm"]) == {"de-inflated"}
    assert (joined["score"] <= joined["self_grade"]).all()


def test_the_check_passes_right_answers_and_fails_some_wrong_ones():
    for task in make_tasks(15, seed=0):
        assert task.plausible(task.read(f' "{task.answer}".'))
        assert not task.plausible(task.answer + "s")
        assert not (task.answer.isdigit() and task.plausible(str(int(task.answer) + 1000)))
