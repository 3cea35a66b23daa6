"""Timing several ways to train, in turn. Each has its own process, since allocator settings reach a whole process."""

import multiprocessing
import os
import time
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Entry:
    way: str  # plain, tuned or afbench
    config: str
    model: str
    activation: str = "relu"


@dataclass(frozen=True)
class Setup:
    data: Path
    device: str | None
    assignments: list[str]
    rounds: int
    may_compile: bool  # whole networks


@dataclass
class Result:
    path: str
    start_up: float
    steps_in_cell: int
    seconds: list[float] = field(default_factory=list)  # per step of one trial, for each round
    memory: int = 0
    flops: float = 0  # in one step of the plain network

    @property
    def step(self) -> float:
        return median(self.seconds)

    def __str__(self) -> str:
        return f"{1000 * self.step:.0f} ({1000 * min(self.seconds):.0f}–{1000 * max(self.seconds):.0f})"


def ratio(slow: Result, fast: Result) -> float:
    """The median over the rounds, each of which timed both within seconds."""
    return median(a / b for a, b in zip(slow.seconds, fast.seconds, strict=True))


class Contender:
    def __init__(self, entry: Entry, setup: Setup) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(entry, setup, theirs))
        self.process.start()
        theirs.close()
        self.result = self.ask("start", entry)

    def ask(self, *request: object) -> object:
        self.pipe.send(request)
        return self.pipe.recv()

    def close(self) -> None:
        self.pipe.close()
        self.process.join()


def race(contenders: list[Contender], rounds: int, steps: int) -> list[Result]:
    timed = [[contender.ask("time", steps) for contender in contenders] for _ in range(rounds)]
    return [
        Result(**vars(contender.result) | {"seconds": list(seconds)})
        for contender, seconds in zip(contenders, zip(*timed, strict=True), strict=True)
    ]


def _serve(entry: Entry, setup: Setup, pipe: Connection) -> None:
    os.environ["KINETO_LOG_LEVEL"] = "6"
    os.environ["TORCH_CPP_LOG_LEVEL"] = "ERROR"  # the profiler warns of the last step's gradients
    os.environ["THP_MEM_ALLOC_ENABLE"] = "0" if entry.way == "plain" else "1"
    from benchmarks.ways import Runner

    runner = Runner(setup)
    while True:
        try:
            request, argument = pipe.recv()
        except EOFError:
            return
        time.sleep(0.05)  # the last contender's threads spin for a moment
        pipe.send(runner.start(argument) if request == "start" else runner.time(argument))
