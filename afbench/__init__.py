"""A benchmark of neural-network activation functions."""

# Each name is imported on first use, so that the command line starts without torch or pandas.
lazy from afbench import activations, models
lazy from afbench.api.reading import compare, drop, report, table
lazy from afbench.api.training import TrialsFailed, run
lazy from afbench.errors import InputError
lazy from afbench.metrics import Metric
lazy from afbench.reporting.frames import load_curves, load_results
lazy from afbench.tasks.base import Evaluation, Task
lazy from afbench.tasks.dataset import DatasetTask
lazy from afbench.tasks.recipe import Recipe
lazy from afbench.tasks.splits import Options
lazy from afbench.trial import Data

__version__ = "0.2.0"
__all__ = [
    "Data",
    "DatasetTask",
    "Evaluation",
    "InputError",
    "Metric",
    "Options",
    "Recipe",
    "Task",
    "TrialsFailed",
    "activations",
    "compare",
    "drop",
    "load_curves",
    "load_results",
    "models",
    "report",
    "run",
    "table",
]
