"""Run the three published experiments, print their tables, and draw the plot."""

import argparse
import importlib.util
import sys
from pathlib import Path

from etree import ETreeError
from etree.cli.console import EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_SUCCESS, print_notice
from etree.utils.files import check_writable
from experiments.published.held_out import AccuracyCurves, compute_accuracy_curves
from experiments.published.markdown import format_held_out_table, format_reproduced_table
from experiments.published.reproduce import reproduce_table
from experiments.published.slides import EXPERIMENTS, Experiment
lazy from experiments.published.plot import save_plot


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m experiments.published", description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("experiments.png"), help="default: %(default)s")
    plot_path = parser.parse_args().plot
    try:
        check_writable(plot_path)
        curves_by_experiment = {}
        for experiment in EXPERIMENTS:
            print(
                f"{experiment.title}\n\n{format_reproduced_table(reproduce_table(experiment))}\n", flush=True
            )
            curves_by_experiment[experiment] = compute_accuracy_curves(experiment)
        print(f"Held-out accuracy\n\n{format_held_out_table(curves_by_experiment)}\n", flush=True)
        _save_plot(plot_path, curves_by_experiment)
    except ETreeError as error:
        print_notice(str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return EXIT_SUCCESS


def _save_plot(path: Path, curves_by_experiment: dict[Experiment, AccuracyCurves]) -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise ETreeError("The plot needs matplotlib. Install it with: uv sync --group experiments")

    save_plot(path, curves_by_experiment)
    print_notice(f"Wrote the plot to {path}.")


sys.exit(main())
