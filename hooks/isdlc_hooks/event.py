"""What a hook is given, and the shapes of what it may answer."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Event:
    def __init__(
        self, root: str, arguments: list[str], fields: "dict[str, Any]", is_user_wide: bool
    ) -> None:
        self.root = root
        self.arguments = arguments
        self.fields = fields
        self.is_user_wide = is_user_wide

    def text(self, key: str) -> str:
        """A string field of the client's input; anything else counts as empty."""
        value = self.fields.get(key)
        return value if isinstance(value, str) else ""

    @property
    def cwd(self) -> str:
        return self.text("cwd") or self.root

    @property
    def has_project(self) -> bool:
        return os.path.isdir(os.path.join(self.root, ".isdlc"))


def session_start_output(context: str, notice: str = "") -> str:
    """`context` goes to the model and `notice` to the user."""
    import json

    output: dict[str, Any] = {"systemMessage": notice} if notice else {}
    if context:
        specific = {"hookEventName": "SessionStart", "additionalContext": context}
        output["hookSpecificOutput"] = specific
    return json.dumps(output) if output else ""
