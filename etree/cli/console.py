"""Exit statuses, and the notices and progress that commands print on standard error."""

import sys
import time

from etree.utils.text import escape_control_characters
lazy from etree.utils.jit import compilation

EXIT_SUCCESS = 0
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130


def print_notice(message: str) -> None:
    print(*map(escape_control_characters, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


INITIAL_DELAY_SECONDS = 1.0
REDRAW_INTERVAL_SECONDS = 0.2
LOG_INTERVAL_SECONDS = 5.0  # in a log, where a line cannot be redrawn
_ERASE_LINE = "\r\x1b[K"


class ProgressLine:
    """A context manager and progress callback that reports the stage and its count on standard error."""

    def __init__(self, hint: str = "Ctrl-C keeps the best trees so far") -> None:
        self._hint, self._is_terminal = hint, sys.stderr.isatty()
        self._start_time: float | None = None
        self._next_update_time = 0.0
        self._is_drawn = False

    def __enter__(self) -> ProgressLine:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_drawn:
            print(end=_ERASE_LINE, file=sys.stderr, flush=True)

    def __call__(self, stage: str, completed_count: int) -> None:
        now = time.perf_counter() - compilation.seconds
        if self._start_time is None:
            self._start_time, self._next_update_time = now, now + INITIAL_DELAY_SECONDS
        if now < self._next_update_time:
            return
        text = f"{now - self._start_time:.0f} s: {completed_count:,} {stage} ({self._hint})"
        self._next_update_time = now + (
            REDRAW_INTERVAL_SECONDS if self._is_terminal else LOG_INTERVAL_SECONDS
        )
        if self._is_terminal:
            self._is_drawn = True
            print(_ERASE_LINE + text, end="", file=sys.stderr, flush=True)
        else:
            print_notice(text)
