"""The `etree` command.

Each module here that defines `HELP`, `add_arguments(parser)` and `run(arguments)` is a command of that name.
Commands import the engine lazily, so that `etree --help` starts quickly.
"""

from etree.cli.program import main

__all__ = ["main"]
