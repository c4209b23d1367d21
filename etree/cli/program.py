"""The entry point: parses the arguments, runs a command and converts errors to an exit status."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
lazy from importlib.metadata import version

from etree.cli.console import EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_SUCCESS, print_notice
from etree.errors import ETreeError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        if argv is None:
            _reduce_garbage_collection()
        _configure_utf8_streams()
        arguments = _parse_arguments(argv)
        with _redirect_log_to_stderr():
            status: int = arguments.run(arguments)
        sys.stdout.flush()
    except SystemExit as exit_request:  # argparse has printed the help or the error
        return exit_request.code if isinstance(exit_request.code, int) else EXIT_BAD_INPUT
    except ETreeError as error:
        print_notice(f"etree: {error}")
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:  # the consumer, such as `head`, closed the pipe
        _discard_output()
        return EXIT_SUCCESS
    except OSError as error:
        print_notice(f"etree: {error}")
        _discard_output()
        return EXIT_BAD_INPUT
    return status


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse `argv`. An unknown argument prints its command's usage, which argparse would omit."""
    arguments, unknown_arguments = _create_parser().parse_known_args(argv)
    if unknown_arguments:
        hint = f". {_get_usage_hint(unknown_arguments[0], arguments)}" if "source" in arguments else ""
        arguments.report_error(f"unrecognized arguments: {' '.join(unknown_arguments)}{hint}")
    return arguments


def _get_usage_hint(argument: str, arguments: argparse.Namespace) -> str:
    if argument in ("-o", "--output"):
        return "To save the output, end the command with > FILE"
    if argument.startswith("-") or "=" in argument:
        return "Each key of the task is given as in --set search.max_depth=4"
    if os.path.exists(argument):  # noqa: PTH110 (returns False for an overlong name)
        return "Several files are given as their directory, or as a pattern in quotes: 'loans/*.csv'"
    if arguments.target is None:
        return "The column with the classes is given as --target COLUMN"
    return "A name with spaces needs quotes"


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="etree",
        description="Mine all good decision trees in a table, and rank them.",
        epilog="Start with: etree mine DATA --target COLUMN",
    )
    parser.add_argument("--version", action=_VersionAction, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module_info in pkgutil.iter_modules([str(Path(__file__).parent)]):
        module = importlib.import_module(f"etree.cli.{module_info.name}")
        if hasattr(module, "HELP"):
            command = commands.add_parser(module_info.name, help=module.HELP, description=module.HELP)
            command.set_defaults(run=module.run, report_error=command.error)
            module.add_arguments(command)
    return parser


class _VersionAction(argparse.Action):
    """Reads the version only on request, because that is slower than the rest of the startup."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"etree {version('guha-etree')}")
        parser.exit()


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_notice(record.getMessage())


@contextmanager
def _redirect_log_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("etree"), _NoticeHandler()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _reduce_garbage_collection() -> None:
    """Imports allocate many objects and no garbage, so collections at startup and exit only cost time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _configure_utf8_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _discard_output() -> None:
    """Redirect stdout to the null device, or the flush at exit would report the same error again."""
    if sys.__stdout__ and sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno())
