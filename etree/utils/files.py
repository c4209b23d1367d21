"""Atomic file writes: a failure leaves the previous file intact."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from etree.errors import ETreeError

TASK_SUFFIXES = (".yaml", ".yml", ".json")  # any other file that is given to mine is a table
_TERMINATION_SIGNALS = [
    signal_number for signal_number in signal.Signals if signal_number.name in ("SIGTERM", "SIGHUP")
]
_temporary_paths: list[Path] = []  # of the writes in progress


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` when the block ends without an error."""
    with _translate_write_errors(path):
        if _is_stream(path):
            with Path(path).open("ab") as stream:
                yield stream
            return
        with _create_temporary_file(path) as (temporary_path, target_path):
            with temporary_path.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(target_path)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `atomic_write` would raise after a long run."""
    with _translate_write_errors(path):
        if not _is_stream(path):
            with _create_temporary_file(path):
                return
        if not os.access(path, os.W_OK):
            raise ETreeError(f"Cannot write {path}: it is read-only.")


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a device, a pipe or an open descriptor, which cannot be replaced."""
    target = Path(path).absolute()
    if target.is_dir():
        return False
    is_descriptor = str(target).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))
    return is_descriptor or (target.exists() and not target.is_file())


@contextmanager
def _create_temporary_file(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yield an empty file with the permissions of the resolved `path`, and the resolved `path`."""
    target_path = Path(os.path.realpath(path))
    if target_path.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise ETreeError(f"Cannot write {path}: it is a directory. Give a file name.")
    with suppress(FileNotFoundError, NotADirectoryError):
        target_path.stat()  # `exists` and `is_dir` would hide a name that is too long, or a locked directory
        if not os.access(target_path, os.W_OK):
            raise ETreeError(f"Cannot write {path}: it is read-only.")
    if not target_path.parent.is_dir():
        raise ETreeError(f"Cannot write {path}: there is no directory {target_path.parent}.")
    temporary_path = target_path.with_name(f".etree-{secrets.token_hex(8)}.part")
    with _remove_on_termination(temporary_path):
        try:
            temporary_path.touch(exist_ok=False)
            if target_path.exists():
                shutil.copymode(target_path, temporary_path)
            yield temporary_path, target_path
        finally:
            temporary_path.unlink(missing_ok=True)


@contextmanager
def _remove_on_termination(path: Path) -> Iterator[None]:
    """By default SIGTERM and SIGHUP end the process without running `finally` blocks."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    signals = [
        signal_number
        for signal_number in _TERMINATION_SIGNALS
        if is_main_thread and signal.getsignal(signal_number) == signal.SIG_DFL
    ]

    def terminate(signal_number: int, _: object) -> None:
        for temporary_path in _temporary_paths:
            temporary_path.unlink(missing_ok=True)
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)

    _temporary_paths.append(path)
    for signal_number in signals:
        signal.signal(signal_number, terminate)
    try:
        yield
    finally:
        _temporary_paths.remove(path)
        for signal_number in signals:
            signal.signal(signal_number, signal.SIG_DFL)


@contextmanager
def _translate_write_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader closed the pipe, as `head` does
        raise
    except OSError as error:
        raise ETreeError(f"Cannot write {path}: {error.strerror or error}.") from error
