"""A simulated .eval, written by Inspect itself. Run in Inspect's environment, with the path to write."""

import random
import sys

from inspect_ai.event import ModelEvent, ScoreEvent, ToolEvent
from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalSample, EvalSpec, write_eval_log
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    GenerateConfig,
    ModelOutput,
    ModelUsage,
)
from inspect_ai.scorer import Score
from inspect_ai.tool import ToolCall

SAMPLES, TURNS, MODEL = 2000, 8, "mockllm/model"
SETTINGS = {"tools": [], "tool_choice": "auto", "config": GenerateConfig()}
rng = random.Random(0)
WORDS = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 9))) for _ in range(5000)]


def words(count: int) -> str:
    return " ".join(rng.choices(WORDS, k=count))


def sample(number: int) -> EvalSample:
    """An agent that calls a tool in each turn, with the events that Inspect logs for both."""
    question, events = words(60), []
    messages = [
        ChatMessageSystem(content="Solve the task with the shell."),
        ChatMessageUser(content=question),
    ]
    for turn in range(TURNS):
        call = ToolCall(f"call-{number}-{turn}", "bash", {"cmd": words(8)})
        reply, result = ChatMessageAssistant(content=words(40), tool_calls=[call]), words(80)
        output = ModelOutput.from_message(reply)
        events.append(ModelEvent(model=MODEL, input=list(messages), output=output, **SETTINGS))
        events.append(ToolEvent(id=call.id, function="bash", arguments=call.arguments, result=result))
        messages += [reply, ChatMessageTool(content=result, tool_call_id=call.id, function="bash")]
    output, score = ModelOutput.from_content(MODEL, words(20)), Score(value=rng.choice("CI"))
    events.append(ModelEvent(model=MODEL, input=list(messages), output=output, **SETTINGS))
    return EvalSample(
        id=number,
        epoch=1,
        input=question,
        target=words(3),
        messages=[*messages, output.message],
        output=output,
        scores={"match": score},
        events=[*events, ScoreEvent(score=score)],
        model_usage={MODEL: ModelUsage(input_tokens=9000, output_tokens=900, total_tokens=9900)},
        total_time=rng.uniform(5, 60),
    )


if __name__ == "__main__":
    spec = EvalSpec(
        created="2026-01-01T00:00:00+00:00",
        task="simulated",
        task_id="simulated",
        dataset=EvalDataset(samples=SAMPLES),
        model=MODEL,
        config=EvalConfig(),
    )
    log = EvalLog(status="success", eval=spec, samples=[sample(number + 1) for number in range(SAMPLES)])
    write_eval_log(log, sys.argv[1], format="eval")
