"""Live curves, as TensorBoard events in the results folder."""

from importlib.util import find_spec

lazy from torch.utils.tensorboard import SummaryWriter

from afbench.engine.training import Training
from afbench.errors import InputError
from afbench.store import Store


def require() -> None:
    if find_spec("tensorboard") is None:
        raise InputError("engine.tensorboard needs TensorBoard: install afbench with its `tensorboard` extra")


class CurveWriter:
    """A resumed trial writes its curves anew, which also drops the points that a crash undid."""

    def __init__(self, store: Store, training: Training) -> None:
        folder = store.tensorboard(training.trial)
        for earlier in folder.glob("events.out.tfevents.*"):
            earlier.unlink()
        self.curves = training.history.curves
        self.writer = SummaryWriter(folder)
        self.written = 0

    def catch_up(self) -> None:
        for number, step in enumerate(self.curves["step"][self.written :], self.written):
            for name in self.curves.keys() - {"step", "epoch"}:
                self.writer.add_scalar(name, self.curves[name][number], step)
        self.written = len(self.curves["step"])
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()
