"""What the registries hold, in words."""

import inspect
from collections.abc import Iterator
from pathlib import Path

from torch import nn

from afbench import activations, models, tasks
from afbench.activations import Factory
from afbench.launch.design import typed_entry
from afbench.trial import fold, spell

Rows = list[dict[str, str]]
_PAPER_SIZES = {
    "images": {"classes": 10, "image_size": 32},
    "text": {"source_words": 7857, "target_words": 5900},
    "audio": {"classes": 29},
}


def sections() -> Iterator[tuple[str, str, Rows]]:
    """Each list's title, the kind of thing in it, and its rows."""
    for family in activations.FAMILIES:
        names = [name for name, builtin in activations.REGISTRY.items() if builtin.family == family]
        yield f"{family.capitalize()} activations", "activation", [_activation(name) for name in names]
    rows = [
        {"name": name, "tasks": ", ".join(task for task, known in tasks.REGISTRY.items() if known.inputs == inputs)}
        for inputs in models.REGISTRY
        for name in models.names(inputs)
    ]
    yield "Models", "model", rows
    rows = [
        {
            "name": name,
            "metrics": ", ".join(kind.metrics),
            "recipe": spell(
                kind.recipe.model_validate({}).model_dump(include={"epochs", "batch_size", "lr", "optimizer"})
            ),
        }
        for name, kind in tasks.REGISTRY.items()
    ]
    yield "Tasks", "task", rows


def _activation(name: str) -> dict[str, str]:
    builtin = activations.REGISTRY[name]
    definition, _, source = (inspect.getdoc(builtin.kind) or "").rpartition("\n")
    parameters = inspect.signature(builtin.kind).parameters.values()
    defaults = {
        p.name: "…" if isinstance(p.default, tuple) and len(p.default) > 3 else p.default
        for p in parameters
        if p.default is not p.empty
    }
    learned = dict.fromkeys(path.partition(".")[0] for path, _ in activations.create(name, 2).named_parameters())
    return {
        "name": name,
        "label": builtin.label,
        "definition": " ".join(definition.split()),
        "constants": spell(
            {key: round(value, 4) if isinstance(value, float) else value for key, value in defaults.items()}
        ),
        "learned": ", ".join(learned),
        "source": source,
    }


def build(name: str, factory: Factory) -> tuple[str, nn.Module]:
    """A model of any task, at the paper's sizes, with its label."""
    inputs = next((inputs for inputs in models.REGISTRY if fold(name) in models.names(inputs)), "images")
    architecture = models.resolve(typed_entry(name), inputs, Path.cwd())
    return architecture.part.label, architecture.build(factory, **_PAPER_SIZES[inputs])
