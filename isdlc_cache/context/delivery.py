"""Decides what goes to the main conversation, given the hooks that are there to carry it."""

from collections.abc import Sequence

from isdlc_cache.context import budget, guide, parts
from isdlc_cache.context.sections import Item, Section

LEAN_SECTIONS = ("CONSTITUTION", "WORKFLOW_CONFIG")


class Delivery:
    """`limit` is the number of registered hooks; with none, every part is made."""

    def __init__(
        self, sections: Sequence[Section], priority: Sequence[str], cli: str, limit: int, lean: bool
    ) -> None:
        self._sections = [s for s in sections if not lean or s.name in LEAN_SECTIONS]
        self._elsewhere = [s for s in sections if s not in self._sections and s.items]
        self._packer = parts.Packer()
        self._cli = cli
        self._limit = limit
        ranked = [
            (s, item) for s in budget.by_priority(self._sections, priority) for item in s.items
        ]
        self.indivisible = [pair for pair in ranked if not self._packer.can_carry(*pair)]
        self._ranked = [pair for pair in ranked if pair not in self.indivisible]
        count = len(self._ranked)
        self.parts = self._pack(count) if sections else []
        self.needed = len(self.parts)
        if 0 < limit < self.needed:
            count = parts.most_that_fit(count, lambda n: len(self._pack(n)) <= limit)
            self.parts = self._pack(count)
        self.no_room = self._ranked[count:]

    def _pack(self, count: int) -> list[parts.Part]:
        kept: set[Item] = {item for _, item in self._ranked[:count]}
        sections = [
            section.keeping(
                (item for item in section.items if item in kept),
                (item.pointer for item in section.items if item not in kept),
            )
            for section in self._sections
        ]
        preface = guide.at_start(sections, self._elsewhere, self._cli)
        return self._packer.pack(preface, sections, self._limit)
