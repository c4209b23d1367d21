"""Decorators that compile kernels, and the cache of their machine code.

A kernel takes arrays and numbers, allocates nothing and releases the GIL. Its caller owns the memory, so
limits, threads and Ctrl-C stay in Python. With NUMBA_DISABLE_JIT=1, kernels run as plain Python.
"""

import contextlib
import gc
import hashlib
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from platformdirs import user_cache_path

IS_TESTED_VERSION = numba.version_info.short == (0, 68)
USES_INTERNALS = IS_TESTED_VERSION and not numba.config.DISABLE_JIT
if USES_INTERNALS:
    from etree.utils.numba_compat import compile_for_linking, compile_kernel, enable_caching

log = logging.getLogger("etree")
Integer = Any  # an integer that a kernel has cast to a machine type

# Without numba's runtime, passing an array costs no atomic reference count.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def hash_sources(package_directory: Path) -> str:
    """Return a digest of every Python file under `package_directory`.

    Numba's own key covers only a kernel's file, not its callees or the constants that it compiles in.
    """
    digest = hashlib.sha256()
    for path in sorted(package_directory.rglob("*.py")):
        digest.update(path.read_bytes() + b"\0")
    return digest.hexdigest()[:16]


_PACKAGE_DIRECTORY = Path(__file__).parents[__name__.count(".") - 1]
_CACHE_ROOT = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("etree") / "kernels")
_CACHE_DIRECTORY = str(_CACHE_ROOT / hash_sources(_PACKAGE_DIRECTORY))


def claim_first_run() -> bool:
    """Return True for the first caller that uses this cache directory, in any process."""
    if numba.config.DISABLE_JIT or getattr(numba.config, "CACHE_LOCATOR_CLASSES", None):
        return False  # no kernel is cached there
    try:
        Path(_CACHE_DIRECTORY, "claimed").mkdir(parents=True)
    except OSError:
        return False
    return True


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache its machine code between runs."""
    return _compile_cached(function, vectorizes=True)


def scalar_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel whose loops are too short or irregular to vectorize, which takes less time."""
    return _compile_cached(function, vectorizes=False)


def _compile_cached(function: Callable[..., Any], *, vectorizes: bool) -> Any:
    dispatcher = (
        compile_kernel(function, vectorizes, **_OPTIONS)
        if USES_INTERNALS
        else numba.njit(**_OPTIONS)(function)
    )
    if not numba.config.DISABLE_JIT:
        previous_directory, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_DIRECTORY
        with contextlib.suppress(RuntimeError):  # no writable directory: compile in every run
            enable_caching(dispatcher) if USES_INTERNALS else dispatcher.enable_caching()
        numba.config.CACHE_DIR = previous_directory
    return dispatcher


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _compile_subroutine(function, no_cpython_wrapper=True, **_OPTIONS)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a subroutine that is inlined into its callers, for inner loops."""
    return _compile_subroutine(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def _compile_subroutine(function: Callable[..., Any], **options: Any) -> Any:
    return compile_for_linking(function, **options) if USES_INTERNALS else numba.njit(**options)(function)


def define_record(**fields: Any) -> np.dtype:
    """Return a structured dtype whose fields read as attributes, in kernels and in Python."""
    assert not any(hasattr(np.record, name) for name in fields), "an attribute of np.record hides this field"
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


class _CompilationListener(event.Listener):
    """Announces the first compilation, and times all of them so that time limits can exclude them."""

    running = 0  # the nesting depth: compiling a kernel compiles its subroutines
    seconds = 0.0
    _start_time = 0.0
    _is_announced = _restores_gc = False

    def on_start(self, start_event: event.Event) -> None:
        if not self._is_announced and start_event.data["dispatcher"].py_func.__module__.startswith("etree."):
            self._is_announced = True
            log.warning("Compiling for this machine: up to half a minute, once for each kind of work.")
        if not self.running:
            self._start_time, self._restores_gc = time.perf_counter(), gc.isenabled()
            gc.disable()  # the compiler's many objects would be traversed again and again
        self.running += 1

    def on_end(self, end_event: event.Event) -> None:
        self.running -= 1
        if not self.running:
            if self._restores_gc:
                gc.enable()
                gc.collect(0)
            self.seconds += time.perf_counter() - self._start_time


compilation = _CompilationListener()
event.register("numba:compile", compilation)
