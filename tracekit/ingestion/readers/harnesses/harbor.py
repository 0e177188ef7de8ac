"""Harbor jobs: a result for each trial, with its ATIF trajectory where the agent wrote one.

All the trials given are one source. They have no index, so a trial's run is its rank by start time among
those of its task and job.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tracekit.core.errors import InputError
from tracekit.core.notes import Note
from tracekit.core.wording import count, names
from tracekit.ingestion.merge import marks
from tracekit.ingestion.readers.harnesses.atif import Shelf
from tracekit.ingestion.readers.harnesses.harbor_trials import Trial, trial_of, with_regrades
from tracekit.ingestion.readers.kit import documents as doc
from tracekit.ingestion.readers.kit.documents import Json, number, part, parts, total
from tracekit.ingestion.readers.kit.rows import (
    SURPRISES,
    LoggedRow,
    Output,
    Step,
    bad,
    picked_score,
    reading,
)
from tracekit.ingestion.readers.kit.trials import mean_over_trials, number_trials, stated_score
from tracekit.ingestion.source import File, Reader, Source

_RESULTS = ("result.json", "results.json", "result.json.gz", "result.json.zst")
_TRIAL_MARKS = (
    "/config.json",
    "/trial.log",
    "/agent/trajectory.json",
    "/verifier/reward.txt",
    "/verifier/reward.json",
)
_TRIAL_FOLDERS = frozenset(("agent", "verifier", "artifacts", "steps", "user-agent"))
_JOB_FILES = ("config.json", "lock.json", "job.log", *_RESULTS)
# Of several rewards, the first of these is the truth.
_HEADLINES = ("reward", "score", "accuracy", "success", "passed", "resolved")


def detect(file: File) -> bool:
    if (b'"trial_name"' in file.head and b'"agent_info"' in file.head) or b'"task_checksum"' in file.head:
        keys = doc.opening_keys(file)
        if "trial_name" in keys or {"agent_info", "config"} <= keys:
            return file.head.lstrip().startswith(b"{") and "task" not in keys
    return doc.opens_with(file, "n_total_trials", "stats")


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


def companions(file: File, unclaimed: dict[str, File]) -> Sequence[File]:
    """The other results, and all else in the trials' folders, lest an agent's own log be read again."""
    files = {one.name: one for one in (file, *unclaimed.values())}
    results = {name for name in files if name.endswith(_RESULTS) and _is_result(files[name])} | {file.name}
    if not (rest := files.keys() - results):
        return list(unclaimed.values())
    marked = {name.removesuffix(mark) for mark in _TRIAL_MARKS for name in rest if name.endswith(mark)}
    trials = marked.intersection(map(_folder, results))
    # A job has a config.json too, but it may hold other people's files.
    jobs = {_folder(_folder(name)) for name in results if name.endswith(_RESULTS)}
    trials -= jobs
    # Trials that did not finish, or whose result is damaged.
    trials |= {
        _folder(name)
        for name in rest
        if name.endswith(("/trial.log", "/config.json", *_RESULTS))
        and "__" in _folder(name).rpartition("/")[2]
        and _folder(_folder(name)) in jobs
        and _folder(name) not in jobs
    }

    def belongs(name: str) -> bool:
        folder, _, last = name.rpartition("/")
        if folder in jobs and last in _JOB_FILES and _folder(folder) not in trials:
            return True
        while folder and folder not in trials:
            folder = _folder(folder)
        return bool(folder) or (name.endswith(".json") and _is_result(files[name]))

    return [one for name, one in files.items() if one is not file and (name in results or belongs(name))]


def _is_result(file: File) -> bool:
    """Told by two words alone where the name agrees, which spares parsing thousands of files twice."""
    head = file.head
    named = file.name.endswith(_RESULTS) and b'"trial_name"' in head and b'"task_name"' in head
    return named or detect(file)


def _results(source: Source) -> Iterator[File]:
    """Of a source's files, the results: by name, but not those that an agent left in a trial's folders."""
    named = {_folder(file.name) for file in source.files if file.name.endswith(_RESULTS)}
    for file in source.files:
        folder, _, last = file.name.rpartition("/")
        pieces = folder.split("/")
        if not _TRIAL_FOLDERS.isdisjoint(pieces) and any(
            piece in _TRIAL_FOLDERS and "/".join(pieces[:index]) in named
            for index, piece in enumerate(pieces)
        ):
            continue
        if file is source.file or last in _RESULTS or (last not in _JOB_FILES and detect(file)):
            yield file


@reading("a Harbor result")
def read(source: Source) -> Iterator[Output]:
    trials: dict[tuple[str, str], Trial] = {}
    jobs: dict[str, Json] = {}
    embedded: list[Trial] = []
    copies = 0
    for file in _results(source):
        try:
            result = doc.document(file)
            if "n_total_trials" in result:
                jobs[_folder(file.name)] = _summary(result)
                for index, one in enumerate(parts(result, "trial_results")):
                    embedded.append(trial_of(one, file, f"trial_results[{index}]"))
            else:
                trial = trial_of(result, file, None)
                copies += trials.setdefault(trial.key, trial) is not trial
        except SURPRISES as error:
            yield bad(file, None, error)
    for trial in embedded:
        trials.setdefault(trial.key, trial)
    if not trials and jobs and not source.found:
        remedy = "Name the job's folder, with the folders of its trials in it."
        raise InputError.at(source.shown, "this is a Harbor job's summary, with no trials", remedy=remedy)
    if copies:
        yield Note(
            "trials_copied", "warning", f"{count(copies, 'Harbor trial')} came twice; each counts once."
        )
    ordered = sorted(trials.values(), key=lambda trial: (trial.entry.row["started_at"] or 0, trial.id))
    picked = picked_score(source)
    yield from _score(ordered, picked)
    yield from _against_summaries(ordered, jobs, picked)
    ordered, notes = with_regrades(ordered)
    yield from notes
    named = marks.named_by_user(source.options, "arm")
    yield from _name_runs(ordered)
    yield from () if named else _pooled(ordered)
    yield from mean_over_trials((trial.entry.row for trial in ordered), "Harbor")
    yield from _with_steps(ordered, source.files)


def _summary(result: Json) -> Json:
    evals = part(result, "stats", "evals")
    metrics = {key: next(iter(parts(part(evals, key), "metrics")), {}) for key in evals}
    stated = {
        key: {name: value for name, value in one.items() if type(value) in (int, float)}
        for key, one in metrics.items()
    }
    return {"planned": number(result, "n_total_trials") or 0, "stated": stated}


def _by_job(trials: list[Trial]) -> dict[str, list[Trial]]:
    jobs = defaultdict(list)
    for trial in trials:
        jobs[trial.job].append(trial)
    return jobs


def _name_runs(trials: list[Trial]) -> Iterator[Output]:
    for job in _by_job(trials).values():
        # An agent may update itself in the middle of a job, which does not make it two systems.
        versions = Counter((trial.entry.row["arm"], trial.version) for trial in job)
        usual = dict(key for key, _ in reversed(versions.most_common()))
        for trial in job:
            row = trial.entry.row
            row[marks.LOG], row[marks.SETTINGS] = job[0].id, trial.settings(usual[row["arm"]])
    rows = [trial.entry.row for trial in trials]
    yield from number_trials(rows)
    first_job: dict[tuple[str, str], str] = {}
    checksums = defaultdict(set)
    for row in rows:
        # The job's name keeps apart the runs of jobs that reach a store one by one.
        row["run"] = f"{first_job.setdefault((row['suite'], row['arm']), row['job'])}-{row['run']}"
        checksums[row["suite"], row["task"]].add(row["task_checksum"])
    if changed := sorted(task for (_, task), sums in checksums.items() if len(sums - {None}) > 1):
        message = (
            f"{count(len(changed), 'task')} changed between trials, by their checksums: {names(changed, 3)}."
        )
        yield Note("task_changed", "warning", message)


def _pooled(trials: list[Trial]) -> Iterator[Output]:
    """Jobs that are one arm only because their logs say so little."""
    jobs = defaultdict(set)
    for row in (trial.entry.row for trial in trials if not trial.entry.row["model"]):
        jobs[row["suite"], row["arm"], row[marks.SETTINGS], row["task"]].add(row["job"])
    if pooled := sorted(set().union(*(some for some in jobs.values() if len(some) > 1))):
        message = f"The jobs {names(pooled, 3)} name no model, and are read as runs of one arm."
        yield Note("jobs_pooled", "warning", f"{message} If they are different systems, pass --map arm=job.")


def _score(trials: list[Trial], picked: str | None) -> Iterator[Output]:
    keys: defaultdict[str, Json] = defaultdict(dict)
    for trial in trials:
        keys[trial.entry.row["suite"]] |= trial.rewards
    chosen = {
        suite: next((key for key in (*_HEADLINES, *found) if key in found), "")
        for suite, found in keys.items()
    }
    if picked and any(picked in found for found in keys.values()):
        chosen = dict.fromkeys(keys, picked)
    invalid = 0
    for trial in trials:
        row = trial.entry.row
        trial.headline = chosen[row["suite"]]
        row["truth"] = trial.rewards.get(trial.headline)
        if not trial.valid and trial.rewards:
            invalid += 1
            row["logged_reward"], row["truth"] = row["truth"], None
        elif picked or len(keys[row["suite"]]) > 1:
            row |= {f"grade.{key}": value for key, value in trial.rewards.items()}
        if picked == chosen[row["suite"]]:
            row[f"grade.{picked}"] = row["truth"]
    for suite, found in keys.items():
        if not picked and (others := [key for key in found if key != chosen[suite]]):
            message = f'Trials of "{suite}" have several rewards; the truth is "{chosen[suite]}".'
            yield Note(
                "truth_chosen",
                "warning",
                f"{message} For one of {names(others, 6)}, pass --map truth=grade.NAME.",
            )
    if invalid:
        message = f"Harbor marks {count(invalid, 'reward')} as not valid; they are read as unscored."
        yield Note("rewards_invalid", "warning", message)


def _against_summaries(trials: list[Trial], jobs: dict[str, Json], picked: str | None) -> Iterator[Output]:
    """What each job planned, and the scores that it states."""
    by_job = _by_job(trials)
    for job, summary in jobs.items():
        held, wanted, who = by_job.get(job, []), summary["planned"], f'Job "{job.rpartition("/")[2]}"'
        if len(held) < wanted:
            message = f"{who} has results for {len(held):,} of {wanted:,.0f} planned trials."
            yield Note("episodes_absent", "warning", message)
        systems = defaultdict(list)
        for trial in held:
            systems[trial.summary_key].append(trial)
        for key, own in systems.items():
            rows, stated = [trial.entry.row for trial in own], summary["stated"].get(key, {})
            tasks = len({row["task"] for row in rows})
            for row in rows:
                row[marks.PLANNED] = round(tasks * wanted / len(held))
            if len(held) >= wanted and not picked:
                yield from stated_score(who, stated.get(own[0].headline, stated.get("mean")), rows)


def _with_steps(trials: list[Trial], files: Sequence[File]) -> Iterator[Output]:
    logs = [file for file in files if "/agent/" in file.name]
    shelf, incomplete = Shelf(logs), []
    for trial in trials:
        entry = trial.entry
        if not logs:
            yield entry
            continue
        own = f"{entry.row['trial_name']}/" if entry.member else ""
        folders = [own, *(f"{own}steps/{name}/" for name in trial.step_names)]
        steps: list[Step] = []
        row, size, spent = entry.row, 0, []
        for first in filter(None, (shelf.find(entry.file, f"{one}agent/trajectory.json") for one in folders)):
            try:
                story = shelf.story(first)
                spent.append(story.spent())
            except SURPRISES:
                # An agent killed in mid-write must not cost the trial its reward.
                incomplete.append(row["trial_name"])
                continue
            incomplete += [row["trial_name"]] if story.absent else []
            row = {**row, **story.texts(), **({"task_text": row["task_text"]} if steps else {})}
            steps += story.steps
            size += story.size
        for key in spent[0] if spent else ():
            row[key] = row[key] or total(one[key] for one in spent)
        yield LoggedRow(row, entry.file, entry.member, steps, size)
    if incomplete:
        message = f"The trajectory of {count(len(incomplete), 'trial')} is damaged or lacks a file"
        yield Note(
            "trajectory_incomplete", "warning", f"{message}; rewards are kept: {names(incomplete, 3)}."
        )


_ORIGINS = {
    "arm": "the agent, its model and its settings",
    "run": "the order of a task's trials",
    "task": "`task_name`",
    "truth": "the verifier's reward",
}
READER = Reader("harbor", detect, read, companions, ordered=False, origins=_ORIGINS, version=2)
