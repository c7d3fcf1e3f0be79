"""What each series' name is made of, in a few bytes a series rather than a few hundred."""

from collections.abc import Iterable

import msgspec

from monitor.core.batch import Identity

MOST_RECIPES = 4096


class Recipe(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """How to cut an identity out of a name. Many series share one."""

    labels: tuple[tuple[str, int, int], ...]
    """Each label, with where its value starts and ends."""
    suffix: int
    """How much longer the name is than its entity."""
    channel: str

    def identity(self, name: str) -> Identity:
        labels = {label: name[start:end] for label, start, end in self.labels}
        return Identity(labels, name[: len(name) - self.suffix], self.channel)


class Identities:
    def __init__(self, recipes: Iterable[Recipe] = ()) -> None:
        self.recipes = list(recipes)
        self.spelt_out: dict[int, Identity] = {}
        """By slot, those that no recipe gives."""
        self._numbers = {recipe: number for number, recipe in enumerate(self.recipes)}

    def add(self, slot: int, name: str, identity: Identity) -> int:
        """Return the number that `get` will need."""
        recipe = _recipe(name, identity)
        if recipe in self._numbers:
            return self._numbers[recipe]
        if recipe is None or len(self.recipes) == MOST_RECIPES:
            self.spelt_out[slot] = identity
            return 0
        self._numbers[recipe] = len(self.recipes)
        self.recipes.append(recipe)
        return self._numbers[recipe]

    def get(self, slot: int, name: str, number: int) -> Identity:
        return self.spelt_out.get(slot) or self.recipes[number].identity(name)


def _recipe(name: str, identity: Identity) -> Recipe | None:
    labels, entity, channel = identity
    spans, end = [], 0
    for label, value in labels.items():
        # Its first match may be inside another value, which would make recipes needlessly many.
        start = name.find(f"{label}={value}", end)
        start = name.find(value) if start < 0 else start + len(label) + 1
        if start < 0:
            return None
        spans.append((label, start, end := start + len(value)))
    return (
        Recipe(tuple(spans), len(name) - len(entity), channel) if name.startswith(entity) else None
    )
