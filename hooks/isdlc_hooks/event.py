"""What a hook is given, and the shapes of what it may answer."""

import json
from typing import Any, NamedTuple

# The client swaps longer output for a preview. It counts UTF-16 code units.
OUTPUT_CAP = 10_000


class Event(NamedTuple):
    root: str
    arguments: list[str]
    input: dict[str, Any]

    def text(self, key: str) -> str:
        """A string field of the client's input; anything else counts as empty."""
        value = self.input.get(key)
        return value if isinstance(value, str) else ""


def session_start_output(context: str, notice: str = "") -> str:
    """`context` goes to the model and `notice` to the user."""
    output: dict[str, Any] = {"systemMessage": notice} if notice else {}
    if context:
        specific = {"hookEventName": "SessionStart", "additionalContext": context}
        output["hookSpecificOutput"] = specific
    return json.dumps(output) if output else ""
