"""The run monitor: time, memory and step limits, Ctrl-C, and progress reporting."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from etree.utils.jit import compilation
from etree.utils.limits import clamp_memory_limit, get_available_core_count, get_default_memory_limit

StopReason = Literal["interrupt", "time_limit", "memory_limit", "work_budget", "missing_nodes"]
ProgressCallback = Callable[[str, int], None]  # (stage, completed_count)

GRACE_SECONDS = 0.4  # for ranking the partial graph after a stop


class SearchStopped(Exception):
    """A limit was reached. Callers catch it and return the best trees so far."""

    def __init__(self, reason: StopReason) -> None:
        self.reason = reason


STOP_ERRORS = (SearchStopped, MemoryError)


def get_stop_reason(error: SearchStopped | MemoryError) -> StopReason:
    return error.reason if isinstance(error, SearchStopped) else "memory_limit"


@dataclass
class _InterruptFlag:
    """Shared by a monitor and all its descendants."""

    is_cancelled: Callable[[], bool] | None = None
    is_set: bool = False


class RunMonitor:
    """The limits of a run or of one of its phases, polled between batches of work.

    A child stops when it or any ancestor reaches a deadline. Compilation time is excluded from all deadlines.
    """

    def __init__(
        self,
        time_limit: float | None = None,
        memory_limit: int | None = None,
        progress: ProgressCallback | None = None,
        *,
        thread_count: int | None = None,
        is_cancelled: Callable[[], bool] | None = None,
    ) -> None:
        """`memory_limit` and `thread_count` default to the machine's available resources."""
        self.progress = progress
        self.max_steps, self.spent_steps = math.inf, 0
        self._memory_limit, self._thread_count = memory_limit, thread_count
        self._parent: RunMonitor | None = None
        self._interrupt_flag = _InterruptFlag(is_cancelled)
        self._reserved_bytes: dict[str, int] = {}
        self._node_limit = math.inf
        self._start_time = _read_clock()
        self._deadline = math.inf if time_limit is None else self._start_time + time_limit
        self._grace_end, self._grace_renews = -math.inf, True

    def create_child(
        self,
        time_limit: float | None = None,
        *,
        max_steps: float = math.inf,
        node_limit: float = math.inf,
        grace_renews: bool = True,
    ) -> RunMonitor:
        """Return a monitor with its own step counter that shares this one's Ctrl-C, progress and memory.

        `node_limit` bounds `completed_count` in the stage "nodes". Unless `grace_renews`, only the child's
        first grace period takes effect.
        """
        child = RunMonitor(time_limit, progress=self.progress)
        child._parent, child._interrupt_flag = self, self._interrupt_flag
        child._reserved_bytes, child._grace_renews = self._reserved_bytes, grace_renews
        child.max_steps, child._node_limit = max_steps, min(node_limit, self._node_limit)
        return child

    def create_search_monitor(
        self, time_limit: float | None, memory_limit: int | None, progress: ProgressCallback | None = None
    ) -> RunMonitor:
        """Return a child for an independent search, with no memory reserved. `None` inherits a value."""
        child = self.create_child(time_limit)
        child._reserved_bytes, child._memory_limit = {}, memory_limit
        child.progress = progress or self.progress
        return child

    @cached_property
    def memory_limit(self) -> int:
        if self._memory_limit:
            return clamp_memory_limit(self._memory_limit)
        return self._parent.memory_limit if self._parent else get_default_memory_limit()

    @property
    def thread_count(self) -> int:
        return self._thread_count or (
            self._parent.thread_count if self._parent else get_available_core_count()
        )

    @property
    def available_memory(self) -> int:
        """The bytes of `memory_limit` that are not reserved."""
        return self.memory_limit - sum(self._reserved_bytes.values())

    @property
    def seconds(self) -> float:
        return _read_clock() - self._start_time

    @property
    def remaining_seconds(self) -> float:
        """The time to the earliest deadline: infinite without one, and negative after it."""
        return min(
            self._deadline - _read_clock(), self._parent.remaining_seconds if self._parent else math.inf
        )

    @property
    def interrupted(self) -> bool:
        flag = self._interrupt_flag
        if flag.is_cancelled and flag.is_cancelled():
            flag.is_set = True
        return flag.is_set

    @property
    def stop_reason(self) -> StopReason | None:
        """Why `check` would raise now."""
        now, is_expired = _read_clock(), False
        monitor: RunMonitor | None = self
        while monitor and not is_expired:
            if now < monitor._grace_end:
                return None
            is_expired, monitor = now > monitor._deadline, monitor._parent
        return "interrupt" if self.interrupted else "time_limit" if is_expired else None

    def check(self, stage: str, completed_count: int) -> None:
        """Report progress, and raise `SearchStopped` after Ctrl-C, a deadline or the node limit."""
        if self.progress:
            self.progress(stage, completed_count)
        if reason := self.stop_reason:
            raise SearchStopped(reason)
        if completed_count > self._node_limit and stage == "nodes":
            raise SearchStopped("work_budget")

    def spend(self, steps: int, stage: str = "combinations", completed_count: int | None = None) -> None:
        """Count `steps` against `max_steps`, then `check`. A step limit is the same on every machine."""
        self.spent_steps += steps
        if self.spent_steps > self.max_steps:
            raise SearchStopped("work_budget")
        self.check(stage, self.spent_steps if completed_count is None else completed_count)

    def check_memory(self, extra_bytes: int) -> None:
        """Raise `SearchStopped` unless `extra_bytes` fit beside the reserved memory."""
        if extra_bytes > self.available_memory:
            raise SearchStopped("memory_limit")

    def reserve_memory(self, owner: str, byte_count: int) -> None:
        """Set the bytes that `owner` holds. Raise `SearchStopped` if an increase exceeds `memory_limit`."""
        if (increase := byte_count - self._reserved_bytes.get(owner, 0)) > 0:
            self.check_memory(increase)
        self._reserved_bytes[owner] = byte_count

    def start_grace_period(self, seconds: float = GRACE_SECONDS) -> None:
        """Suspend Ctrl-C and the deadlines of this monitor and its ancestors for `seconds`."""
        if self._grace_renews or self._grace_end == -math.inf:
            self._grace_end = _read_clock() + seconds

    @contextmanager
    def activate(self) -> Iterator[RunMonitor]:
        """Make `get_monitor` return this monitor within the block."""
        with _active_monitor.set(self):
            yield self

    @contextmanager
    def defer_interrupts(self) -> Iterator[None]:
        """Defer the first Ctrl-C to the next `check`. A second one raises KeyboardInterrupt."""
        is_main_thread = threading.current_thread() is threading.main_thread()
        if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, self._handle_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _handle_interrupt(self, *_: Any) -> None:
        if self.interrupted or compilation.running:
            raise KeyboardInterrupt
        self._interrupt_flag.is_set = True


_active_monitor: ContextVar[RunMonitor | None] = ContextVar("active_monitor", default=None)


def get_monitor() -> RunMonitor:
    """Return the monitor of the current run, or a new one without a deadline outside a run."""
    return _active_monitor.get() or RunMonitor()


def _read_clock() -> float:
    return time.perf_counter() - compilation.seconds
