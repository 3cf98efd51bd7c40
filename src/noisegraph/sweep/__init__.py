"""A sweep: find which runs a results folder lacks, have them done, and store each as it comes."""

from noisegraph.sweep.cells import Cell, Sweep
from noisegraph.sweep.planning import conclude, plan
from noisegraph.sweep.preparing import by_dataset, check_machine, distinct, select, warn_about
from noisegraph.sweep.running import carry_out, draw_plots

__all__ = [
    "Cell",
    "Sweep",
    "by_dataset",
    "carry_out",
    "check_machine",
    "conclude",
    "distinct",
    "draw_plots",
    "plan",
    "select",
    "warn_about",
]
