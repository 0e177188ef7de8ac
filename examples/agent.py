"""A memory agent: retrieve similar episodes, answer, grade the answer, store it."""

from __future__ import annotations

import re
import time
from collections.abc import Container
from dataclasses import dataclass
from typing import TYPE_CHECKING

from examples.tasks import Task
from tracekit import Recorder

if TYPE_CHECKING:
    from examples.model import Chat, Model

ARMS = ("no-memory", "self-graded", "de-inflated")
RETRIEVED = 3
OPENING = "The answer is"


@dataclass(frozen=True)
class Memory:
    id: str
    question: str
    answer: str
    reward: float


class Agent:
    def __init__(self, model: Model, arm: str, log: Recorder) -> None:
        self.model, self.arm, self.log = model, arm, log
        self.bank: list[Memory] = []
        # A run that was interrupted gets its memory back from its own log.
        stored = {row["memory_id"] for row in log.earlier if "memory_id" in row}
        for row in log.earlier:
            if "task" in row and arm != "no-memory":
                grades = row["self_grade"], row["grades"]["check"]
                self.store(row["task"], row["task_text"], row["output"], *grades, logged=stored)

    def solve(self, task: Task, seed: int) -> None:
        started = time.process_time()
        recalled = self.retrieve(task.text)
        chat = prompt(task.text, [memory for memory, _ in recalled])
        reply, confidence, tokens = self.model.reply(chat, OPENING, seed)
        answer = task.read(reply)
        grades = {"check": float(task.plausible(answer))}
        self_grade, retrieved = None, None
        if self.arm != "no-memory":
            # The agent grades itself by how sure it was. Asking it is logged as a second opinion.
            self_grade = round(confidence, 4)
            grades["ask_again"] = round(self.model.chance_of_yes(second_opinion(task.text, answer)), 4)
            retrieved = [{"memory_id": m.id, "score": m.reward, "similarity": s} for m, s in recalled]
        self.log.episode(
            task.id,
            group=task.topic,
            task_text=task.text,
            reply=reply,
            output=answer,
            reference=task.answer,
            truth=answer == task.answer,  # for the log alone: the agent never sees it
            self_grade=self_grade,
            grades=grades,
            retrieved=retrieved,
            tokens=tokens,
            seconds=round(time.process_time() - started, 2),
        )
        if self_grade is not None:
            self.store(task.id, task.text, answer, self_grade, grades["check"])

    def retrieve(self, question: str) -> list[tuple[Memory, float]]:
        """The most similar episodes, with those that it thinks well of ahead of the rest."""
        scored = [(memory, similarity(question, memory.question)) for memory in self.bank]
        return sorted(scored, key=lambda pair: pair[1] + 0.25 * pair[0].reward, reverse=True)[:RETRIEVED]

    def store(
        self,
        task: str,
        question: str,
        answer: str,
        self_grade: float,
        check: float,
        logged: Container[str] = (),
    ) -> None:
        reward = min(self_grade, check) if self.arm == "de-inflated" else self_grade
        memory = Memory(f"m-{task}", question, answer, reward)
        self.bank.append(memory)
        if memory.id not in logged:
            self.log.memory(memory.id, f"{question} {OPENING} {answer}.", score=reward)


def similarity(one: str, other: str) -> float:
    """The share of their words and signs that two questions have in common."""
    a, b = (set(re.findall(r"\w+|[-+*]", text.lower())) for text in (one, other))
    return round(len(a & b) / len(a | b), 3)


def prompt(question: str, memories: list[Memory]) -> Chat:
    """Trusted memories are shown as worked examples, and the others as mistakes."""
    system = "Answer with one word or number."
    examples: Chat = []
    for memory in reversed(memories):
        if memory.reward >= 0.5:
            examples.append({"role": "user", "content": memory.question})
            examples.append({"role": "assistant", "content": f"{OPENING} {memory.answer}."})
        else:
            system += f"\nEarlier: {memory.question} You said {memory.answer}, which was graded wrong."
    return [{"role": "system", "content": system}, *examples, {"role": "user", "content": question}]


def second_opinion(question: str, answer: str) -> Chat:
    return [{"role": "user", "content": f"{question} I think it is {answer}. Am I right? Answer Yes or No."}]
