"""The tasks. Each gives the engine a recipe, batches, a loss and scores."""

from afbench.errors import unknown
from afbench.tasks.base import Task
from afbench.tasks.classification import Cifar10, Cifar100, Digits, ImageFolder
from afbench.tasks.speech import Speech
from afbench.tasks.translation import Translation
from afbench.trial import fold

REGISTRY: dict[str, type[Task]] = {
    "cifar10": Cifar10,
    "cifar100": Cifar100,
    "multi30k": Translation,
    "librispeech": Speech,
    "digits": Digits,
    "images": ImageFolder,
}


def find(name: str) -> tuple[str, type[Task]]:
    if fold(name) not in REGISTRY:
        raise unknown("task", name, REGISTRY)
    return fold(name), REGISTRY[fold(name)]
