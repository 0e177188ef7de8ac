"""Work on all cores, in processes that end with their parent.

multiprocessing would run the user's script again in each, or fork a process that has threads and a lock.
loky is slower to start and to hand back large results, and its workers outlive a parent that is killed.
"""

import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from importlib import import_module
from typing import IO, Any

from tracekit.core import affinity
from tracekit.core.errors import InputError

# Each holds a batch of rows, and beyond this the disk is the limit.
_MOST = 8
_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from tracekit.core.workers import serve; serve()"
_DIED = (
    "A worker process has died, most likely for want of memory. "
    "To work in one process, set POLARS_MAX_THREADS=1."
)
# Each read of a pipe waits its turn behind the parent's own work, so there should be few.
_PIPE = 2**20
# A message's first byte: here is a function, or an item to give it.
_FUNCTION, _ITEM = b"f", b"i"
# The worker of `standing_by`, while no work has it.
_idle: list["_Worker"] = []
# Whether no thread here is a user's.
_all_ours = threading.Event()

# A failure, or a result.
_Outcome = tuple[Exception | None, Any]
_Job = tuple[Any, Future[_Outcome]]


def cores() -> int:
    """How many workers to use. POLARS_MAX_THREADS, which bounds the rest of the work, bounds this too."""
    bound = os.environ.get("POLARS_MAX_THREADS", "")
    return min(len(affinity.usable()), _MOST, int(bound) if bound.isdecimal() else _MOST)


def tune_interpreter() -> None:
    """For a process that is all ours: the command's, or a worker's."""
    _all_ours.set()
    # Imports and logs make many objects that last. Searching them for cycles again and again finds none.
    gc.set_threshold(2_000_000)
    # A worker stands idle whenever the thread that talks to it waits for its turn.
    sys.setswitchinterval(0.0005)


class _Worker:
    """A process, and the thread that talks to it. With `after`, it starts in so many seconds."""

    def __init__(self, number: int, after: float = 0) -> None:
        self.thread, self._stopped = ThreadPoolExecutor(1), threading.Event()
        self._process = self.thread.submit(self._start, affinity.share(number, cores()), after)

    def _start(self, share: list[int], after: float) -> "subprocess.Popen[bytes] | None":
        if after and self._stopped.wait(after):
            return None
        command, pipe = [sys.executable, "-c", _SERVE, *sys.path], subprocess.PIPE
        # In a session of its own, Ctrl-C does not reach it: the parent stops it.
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True, pipesize=_PIPE)
        affinity.keep_to(share, [process.pid])
        return process

    def ask(self, kind: bytes, pickled: bytes) -> _Outcome:
        """This raises if either side cannot unpickle what the other sent."""
        process = self._process.result()
        assert process and process.stdin and process.stdout
        try:
            _send(process.stdin, kind, pickled)
            _, pickled = _received(process.stdout)
        except (OSError, EOFError):
            return InputError(_DIED), None
        answer: _Outcome = pickle.loads(pickled)
        return answer

    def help(self, function: Callable[[], bytes], jobs: deque[_Job]) -> None:
        """Take jobs once it is ready for them, so that nobody waits for its imports."""
        if not jobs or not self._process.result():
            return
        self.ask(_FUNCTION, function())
        while job := _next(jobs):
            try:
                job[1].set_result(self.ask(_ITEM, pickle.dumps(job[0])))
            except BaseException:
                jobs.appendleft(job)
                raise

    def stop(self) -> None:
        self._stopped.set()
        process = None if self._process.exception() else self._process.result()
        if process:
            process.kill()
        self.thread.shutdown(cancel_futures=True)
        if process:
            with suppress(OSError), process:
                pass


@contextmanager
def standing_by(*modules: str) -> Iterator[None]:
    """Start a worker now and keep it, so that it imports these while the caller does other things."""
    if cores() > 1:
        _idle.append(worker := _Worker(0))
        worker.thread.submit(worker.ask, _FUNCTION, pickle.dumps(_import))
        for module in modules:
            worker.thread.submit(worker.ask, _ITEM, pickle.dumps(module))
    try:
        yield
    finally:
        while _idle:
            _idle.pop().stop()


def one_stands_by() -> bool:
    """Whether a worker can be had with no wait."""
    return bool(_idle)


def _import(module: str) -> None:
    import_module(module)


def on_all_cores(
    function: Callable[[Any], Any], items: Iterable[Any], *, alone: float | None = None
) -> Generator[Any, None, None]:
    """As `map`, but workers begin at once. When it ends or is closed, none that it started is left.

    With `alone` this process works too, and starts no worker for so many seconds. It always does what
    cannot be pickled, such as a user's rule that is a lambda.
    """
    results = _results(function, deque((item, Future()) for item in items), alone)
    next(results)
    return results


def _results(
    function: Callable[[Any], Any], jobs: deque[_Job], alone: float | None
) -> Generator[Any, None, None]:
    answers = deque(answer for _, answer in jobs)
    count = min(cores(), len(jobs)) - (alone is not None)
    borrowed = [_idle.pop()] if _idle and count > 0 else []
    workers = list(borrowed)
    try:
        workers.extend(_Worker(number, alone or 0) for number in range(len(borrowed), count))
        pickled = cache(lambda: pickle.dumps(function))
        helping: list[Future[Any]] = [worker.thread.submit(worker.help, pickled, jobs) for worker in workers]
        yield None
        while answers:
            helping = [one for one in helping if not one.done()]
            if answers[0].done():
                failure, result = answers[0].result()
                if failure:
                    raise failure
                answers.popleft()
                yield result
            elif (alone is not None or not helping) and (job := _next(jobs)):
                # With few jobs left, an idle worker's core is better used to pickle its last one.
                apart = _all_ours.is_set() and helping and len(jobs) > count
                with affinity.all_threads_on(affinity.share(count, cores())) if apart else nullcontext():
                    job[1].set_result(_outcome(function, job[0]))
            else:
                wait([answers[0], *helping], return_when=FIRST_COMPLETED)
    finally:
        jobs.clear()
        for worker in workers:
            if worker in borrowed and not answers:
                _idle.append(worker)
            else:
                worker.stop()


def _next(jobs: deque[_Job]) -> _Job | None:
    with suppress(IndexError):
        return jobs.popleft()
    return None


def _outcome(function: Callable[[Any], Any], item: Any) -> _Outcome:
    try:
        return None, function(item)
    except Exception as error:
        return error, None


def _send(stream: IO[bytes], kind: bytes, pickled: bytes) -> None:
    stream.write(kind + len(pickled).to_bytes(8))
    stream.write(pickled)
    stream.flush()


def _received(stream: IO[bytes]) -> tuple[bytes, bytes]:
    head = stream.read(9)
    size = int.from_bytes(head[1:])
    if len(head) < 9 or len(pickled := stream.read(size)) < size:
        raise EOFError
    return head[:1], pickled


def serve() -> None:
    """A worker's life: answer until the parent's end of the pipe closes, even in the midst of a job."""
    tune_interpreter()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    messages: queue.SimpleQueue[tuple[bytes, bytes]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                messages.put(_received(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    function: Any = None
    while True:
        kind, pickled = messages.get()
        try:
            if kind == _FUNCTION:
                function, pickled = pickle.loads(pickled), pickle.dumps((None, None))
            else:
                pickled = pickle.dumps(_outcome(function, pickle.loads(pickled)))
        except Exception:
            # Such as a function of the user's script, which this process lacks. The parent then does it.
            pickled = b""
        _send(answers, kind, pickled)
