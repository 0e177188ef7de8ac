"""The self-grade and the verifiers. Each one's luck is drawn beforehand, runs by positions."""

import numpy as np

from tracekit.simulation.dials import Dials
from tracekit.simulation.world import Flags, Floats

# How often a look-alike repeats the grader that it resembles, instead of judging for itself.
LIKENESS = 0.7


def self_grades(passed: Flags, dials: Dials) -> Floats:
    """What the agent gives itself for these outcomes."""
    leniency = dials.leniency + dials.hacking * np.linspace(0, 1, passed.shape[1])
    mood = dials.random("self-grades").random(passed.shape)
    return _scores(mood < np.where(passed, dials.sensitivity, leniency), "self", dials)


def rewards(passed: Flags, dials: Dials) -> Floats:
    """What memories are shown with: the self-grade, or the verifier's where that is checked and lower."""
    own = self_grades(passed, dials)
    checked = dials.random("de-inflation").random(passed.shape) < dials.deinflate
    return np.where(checked, np.minimum(own, _judged(passed, "independent", dials)), own)


def verifier_grades(passed: Flags, dials: Dials) -> dict[str, Floats]:
    """The grades that the `verifiers` dial names."""
    if not dials.verifiers:
        return {}
    own, independent = self_grades(passed, dials), _judged(passed, "independent", dials)

    def like(model: Floats, name: str) -> Floats:
        repeats = dials.random(f"likeness of {name}").random(passed.shape) < LIKENESS
        return np.where(repeats, model, _judged(passed, name, dials))

    grades = {
        "independent": independent,
        "twin": like(independent, "twin"),
        "echo": like(own, "echo"),
        "copy": own,
        "coin": _scores(dials.random("coin").random(passed.shape) < 0.5, "coin", dials),
    }
    return {name: grades[name] for name in dials.verifiers.split(",")}


def _judged(passed: Flags, name: str, dials: Dials) -> Floats:
    errs = dials.random(f"errors of {name}").random(passed.shape) < dials.verifier_error
    return _scores(passed != errs, name, dials)


def _scores(passes: Flags, name: str, dials: Dials) -> Floats:
    """Scores to two places that stay on their verdict's side of 0.5."""
    doubt = 0.49 * dials.graded * dials.random(f"doubt of {name}").random(passes.shape)
    return np.where(passes, 1 - doubt, doubt).round(2)
