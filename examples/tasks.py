"""Short tasks in six topics. Each has a right answer, and a check that does not know that answer."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

_WORDS = (
    "anchor basket candle dolphin engine forest garden hammer island jacket kitten ladder marble needle "
    "orange pencil quilt rabbit saddle tunnel umbrella violin window yellow zebra bridge castle desert "
    "feather guitar harbor lemon mirror napkin pepper river silver tiger valley walnut"
)
WORDS = _WORDS.split()


@dataclass(frozen=True)
class Task:
    id: str
    topic: str
    text: str
    answer: str
    # Whether an answer could be right, judged from the question alone.
    plausible: Callable[[str], bool]

    def read(self, reply: str) -> str:
        """The answer in a reply: its last number, or its last word."""
        found = re.findall(r"-?\d+" if self.answer.isdigit() else r"[a-z]+", reply.lower().replace(",", ""))
        return found[-1] if found else ""


Drawn = tuple[str, object, Callable[[str], bool]]


def _nines(remainder: int) -> Callable[[str], bool]:
    """Casting out nines: a result must leave the remainder that its operands' remainders give."""
    return lambda answer: answer.isdigit() and int(answer) % 9 == remainder % 9


def add(rng: random.Random) -> Drawn:
    a, b = rng.randint(11, 99), rng.randint(11, 99)
    return f"What is {a} + {b}?", a + b, _nines(a % 9 + b % 9)


def subtract(rng: random.Random) -> Drawn:
    a, b = rng.randint(101, 400), rng.randint(11, 99)
    return f"What is {a} - {b}?", a - b, _nines(a % 9 - b % 9)


def multiply(rng: random.Random) -> Drawn:
    a, b = rng.randint(12, 99), rng.randint(3, 19)
    return f"What is {a} * {b}?", a * b, _nines((a % 9) * (b % 9))


def largest(rng: random.Random) -> Drawn:
    numbers = [str(number) for number in rng.sample(range(10, 100), 4)]
    return f"Which is the largest of {', '.join(numbers)}?", max(numbers), numbers.__contains__


def last_word(rng: random.Random) -> Drawn:
    words = rng.sample(WORDS, 4)
    return f"Which word comes last in the list {', '.join(words)}?", words[-1], words.__contains__


def first_word(rng: random.Random) -> Drawn:
    words = rng.sample(WORDS, 3)
    return f'What is the first word of "{" ".join(words)}"?', words[0], words.__contains__


# From easy to hard, as the model with no memory found them in a pilot on other tasks.
TOPICS = (add, first_word, subtract, largest, multiply, last_word)


def make_tasks(per_topic: int, seed: int) -> list[Task]:
    """Distinct tasks, topic by topic."""
    tasks: dict[str, Task] = {}
    for topic in TOPICS:
        rng, name, start = random.Random(f"{seed} {topic.__name__}"), topic.__name__, len(tasks)
        while len(tasks) < start + per_topic:
            text, answer, plausible = topic(rng)
            tasks.setdefault(
                text, Task(f"{name}-{len(tasks) - start + 1:02}", name, text, str(answer), plausible)
            )
    return list(tasks.values())
