"""A thread pool that runs batches of nodes concurrently and returns their results in order."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import pairwise
from queue import SimpleQueue

import numpy as np

MIN_BATCH_COST = 0.1  # for a batch to be worth another thread; a full batch costs 1


class BatchPool:
    def __init__(self, thread_count: int) -> None:
        self.thread_count = thread_count
        self._executor: ThreadPoolExecutor | None = None

    def close(self) -> None:
        """Stop the threads. The next `map_batches` starts new ones."""
        if self._executor:
            self._executor.shutdown()
            self._executor = None

    def map_batches[Result](
        self,
        function: Callable[[slice, int], Result],
        costs: np.ndarray,
        group_ends: np.ndarray | None = None,
    ) -> Generator[Result]:
        """Yield `function(batch, worker_index)` for consecutive slices of the items, in order.

        `costs` is (item,) float64. A batch ends only at one of `group_ends`, if given. No two calls have the
        same `worker_index` at once. Workers run ahead while the caller consumes a result.
        """
        batches = self._divide(costs, group_ends)
        if self.thread_count == 1 or len(batches) == 1:
            yield from (function(batch, 0) for batch in batches)
            return
        self._executor = self._executor or ThreadPoolExecutor(self.thread_count, "etree")
        idle_workers: SimpleQueue[int] = SimpleQueue()
        for worker_index in range(self.thread_count):
            idle_workers.put(worker_index)

        def run_batch(batch: slice) -> Result:
            worker_index = idle_workers.get()
            try:
                return function(batch, worker_index)
            finally:
                idle_workers.put(worker_index)

        pending: deque[Future[Result]] = deque()
        try:
            for batch in batches:
                pending.append(self._executor.submit(run_batch, batch))
                if len(pending) > 2 * self.thread_count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            wait([future for future in pending if not future.cancel()])

    def _divide(self, costs: np.ndarray, group_ends: np.ndarray | None) -> list[slice]:
        total_cost = costs.sum()
        batch_count = int(total_cost) + 1
        if self.thread_count > 1:  # several for each thread, so that none waits long for the last
            batch_count = max(batch_count, min(int(total_cost / MIN_BATCH_COST), 4 * self.thread_count))
        if batch_count == 1:
            return [slice(0, len(costs))]
        ends = np.arange(1, len(costs) + 1) if group_ends is None else group_ends
        targets = total_cost * np.arange(1, batch_count) / batch_count
        batch_ends = ends[np.searchsorted(np.cumsum(costs)[ends - 1], targets)]
        boundaries = np.unique(np.concatenate([[0, len(costs)], batch_ends])).tolist()
        return [slice(start, stop) for start, stop in pairwise(boundaries)]
