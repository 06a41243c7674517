"""What a client can carry."""

from typing import NamedTuple


class Limits(NamedTuple):
    """What a client can carry on one occasion."""

    # The UTF-16 units of one hook's output.
    capacity: int
    # How many hooks there are. With None, as many parts are made as it takes.
    hooks: int | None = None
    # No two sections share a part, so that an edit replaces only its own.
    keeps_apart: bool = False

    def less(self, used: int) -> "Limits":
        if self.hooks is None:
            return self
        return Limits(self.capacity, max(0, self.hooks - used))
