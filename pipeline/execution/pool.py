"""Sharing videos among long-lived workers, wherever they run."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from queue import SimpleQueue
from threading import Thread

from sayseg.errors import SaysegError
from sayseg.pipeline.execution.worker import Done

TRIES = 3


class Died(Exception):
    """A worker's process is gone."""


class Seat(ABC):
    """A place for one worker, and for its successor if it dies."""

    @abstractmethod
    def fill(self) -> None:
        """Start a worker, and wait until it is ready. Raises ``Died``."""

    @abstractmethod
    def do(self, number: int) -> Done:
        """Have it do a video. Raises ``Died``."""

    @abstractmethod
    def clear(self) -> None:
        """Stop the worker at once, and start no other."""


_Event = tuple[int, Done | Exception]


def share(seats: Sequence[Seat], order: Sequence[int], give_up: Callable[[int, str], Done]) -> Generator[Done]:
    """Yield the videos as they are finished. One that outlives ``TRIES`` workers is given up."""
    waiting: SimpleQueue[int | None] = SimpleQueue()
    events: SimpleQueue[_Event] = SimpleQueue()
    deaths, left = Counter[int](), len(order)
    for number in order:
        waiting.put(number)
    try:
        for seat in seats:
            Thread(target=_attend, args=(seat, waiting, events), daemon=True).start()
        while left:
            number, outcome = events.get()
            if isinstance(outcome, Died):
                deaths[number] += 1
                if deaths[number] < TRIES:
                    waiting.put(number)
                    continue
                outcome = give_up(number, f"{TRIES} workers died on it: if memory ran out, use fewer --workers")
            if isinstance(outcome, Exception):
                raise outcome
            left -= 1
            yield outcome
    finally:
        for seat in seats:
            waiting.put(None)
            seat.clear()


def _attend(seat: Seat, waiting: SimpleQueue[int | None], events: SimpleQueue[_Event]) -> None:
    """A video is taken only once a worker is ready, so a seat on a lost machine holds nothing up."""
    try:
        _fill(seat)
        for number in iter(waiting.get, None):
            try:
                events.put((number, seat.do(number)))
            except Died as death:
                events.put((number, death))
                _fill(seat)
    except Exception as error:  # raised again where the run was called
        events.put((-1, error))


def _fill(seat: Seat) -> None:
    for _ in range(TRIES):
        try:
            return seat.fill()
        except Died as death:
            cause = death
    raise SaysegError(f"a worker could not be started: {cause}")
