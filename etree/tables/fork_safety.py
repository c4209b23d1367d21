"""Refuses to use polars in a process that was forked from one with running polars threads.

The child inherits the thread pool without its threads, so the next parallel operation would never return.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from etree.errors import ETreeError

_parent_has_threads = False
_is_pool_broken = False


def check_polars_usable() -> None:
    """Raise ETreeError if polars would deadlock in this process."""
    if _is_pool_broken:
        raise ETreeError(
            "This process was forked after its parent had read a table, and polars would deadlock in it. "
            "Start processes with multiprocessing.get_context('spawn') or 'forkserver'."
        )


def _record_parent_threads() -> None:
    global _parent_has_threads
    # Importing polars starts no pool, and the forkserver imports the main module before it forks.
    for path in Path("/proc/self/task").glob("*/comm") if "polars" in sys.modules else ():
        with suppress(OSError):  # The thread has exited.
            _parent_has_threads |= path.read_text().startswith(("polars-0", "async-executor"))


def _mark_child() -> None:
    global _is_pool_broken
    _is_pool_broken = _parent_has_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_record_parent_threads, after_in_child=_mark_child)
