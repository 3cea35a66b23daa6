"""Which of a config's entries a run takes, and those that the caller adds."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from afbench import plugins
from afbench.activations import Factory
from afbench.activations.entries import builtin_name
from afbench.config.reading import parse_yaml
from afbench.config.schema import Entry, Experiment, unpack
from afbench.errors import located
from afbench.networks.entries import Architecture
from afbench.trial import digest, fold


class Picker[Resolved: (Factory, Architecture)]:
    """For the models or for the activations. It notes where each came from, by its `code_key`."""

    def __init__(
        self, kind: str, experiment: Experiment, entries: list[Entry], resolve: Callable[[Entry, Path], list[Resolved]]
    ) -> None:
        self.kind, self.experiment, self.entries = kind, experiment, entries
        self.resolve: Callable[[Entry, Path], list[Resolved]] = resolve
        self.from_config: dict[str, str] = {}  # the entry's tag
        self.typed: dict[str, str] = {}  # what the command line would pick it by

    def tags(self, of_other_parts: list[Entry]) -> list[str]:
        return [self._tag(entry) for entry in self.entries + of_other_parts]

    def pick(self, wanted: Sequence[Entry]) -> list[Resolved]:
        """By default, all of the config's."""
        if not wanted:
            return self.listed(self.entries)
        return [each for choice in wanted for each in self.listed(self.named(choice)) or self._added(choice)]

    def named(self, choice: Entry) -> list[Entry]:
        return [entry for entry in self.entries if goes_by(entry, choice)]

    def listed(self, entries: list[Entry]) -> list[Resolved]:
        found = []
        for entry in entries:
            with located(f"{self.experiment.origin}: {self.kind}s"):
                resolved = self.resolve(entry, self.experiment.folder)
            self.from_config |= {each.spec.code_key: self._tag(entry) for each in resolved}
            self.typed |= {each.spec.code_key: self._spelled(entry, each.spec.label) for each in resolved}
            found += resolved
        return found

    def _added(self, choice: Entry) -> list[Resolved]:
        with located(f"--{self.kind}"):
            resolved = self.resolve(typed_entry(choice), Path.cwd())
        if isinstance(choice, str):
            self.typed |= {each.spec.code_key: choice for each in resolved}
        return resolved

    def _spelled(self, entry: Entry, label: str) -> str:
        """The shortest text that picks this entry and no other."""
        short = [text for text in (str(unpack(entry)[0]), label) if self.named(text) == [entry]]
        return (
            min(short, key=len)
            if short
            else json.dumps(entry if isinstance(entry, dict) else {"name": entry}, default=str)
        )

    def _tag(self, entry: Entry) -> str:
        """Stands for an entry as it is written, so that it is known again without loading its code."""
        name, _, constants = unpack(entry)
        constants.pop("latex", None)
        return digest([self.kind, str(name), json.dumps(constants, default=str)])


def typed_entry(entry: Entry) -> Entry:
    """On the command line, a mapping is written as in YAML."""
    return parse_yaml(entry) if isinstance(entry, str) and entry.lstrip().startswith("{") else entry


def goes_by(entry: Entry, text: Entry) -> bool:
    """Whether a name on the command line means this entry of the config."""
    if not isinstance(text, str) or text.lstrip().startswith("{"):
        return unpack(typed_entry(text)) == unpack(entry)
    code, label, fields = unpack(entry)
    name = f"gated {code}" if fields.get("gated") is True else str(code)
    if isinstance(code, str) and "formula" not in fields and builtin_name(name) and builtin_name(text):
        return builtin_name(name) == builtin_name(text) or label == text
    if text.strip() == name:
        return True
    short_name = name.rpartition(":")[2] if plugins.is_code(name) else name.partition("=")[0]
    plain_names = [each for each in (name, label, short_name) if re.fullmatch(r"[\w -]+", each)]
    return bool(fold(text)) and fold(text) in map(fold, plain_names)
