"""A client's size limits. Every hook imports this, so it is kept apart from `packing`."""

from typing import NamedTuple


class Limits(NamedTuple):
    """How much text a client accepts for one hook event."""

    # The most that one hook may print, in UTF-16 code units.
    capacity: int
    # How many hooks there are. With None, as many parts are made as it takes.
    hooks: int | None = None
    # Whether each section gets parts of its own, so that an edit resends only that section.
    keeps_apart: bool = False

    def less(self, used: int) -> "Limits":
        """Return the limits that remain once `used` hooks are taken for something else."""
        if self.hooks is None:
            return self
        return Limits(self.capacity, max(0, self.hooks - used))
