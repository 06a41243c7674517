"""Copies a project's instructions, agents and skills to a folder where nothing in them can run.

No settings are copied, so the client finds no hooks, servers or plugins there.
"""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import tomlkit

from isdlc_cache.base import files, frontmatter
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.base import Client
from isdlc_cache.context.door import Door
from isdlc_cache.diagnose.driver import write

# The fields that shape a request. Any other may start something, as `hooks` and `mcpServers` do.
_KEPT = (
    *("description", "when_to_use", "argument-hint", "disable-model-invocation"),
    *("tools", "disallowedTools", "skills", "memory", "omitClaudeMd", "paths", "applyTo"),
)
# Claude Code runs !`command`, and a fenced block that is marked with `!`.
_SHELL = re.compile(r"!(?=`)|(?<=```)!|(?<=~~~)!")


class Definition(NamedTuple):
    """An agent or command: its file, and the files that the client loads along with it."""

    path: str
    loaded: list[str]


class Original(NamedTuple):
    """What to copy. Paths are from the root, or absolute if they are in the user's home."""

    root: str
    client: Client
    memory: list[str]
    agents: dict[str, Definition]
    # By name, without the slash.
    commands: dict[str, Definition]


class Replica:
    def __init__(self, original: Original, folder: Path) -> None:
        self.original = original
        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir(parents=True)
        self.project.mkdir()
        # The text of the memory files, and of each agent and `/command` with what it loads.
        self.memory = ""
        self.texts: dict[str, str] = {}
        self.descriptions: dict[str, str] = {}
        self._door = Door(original.root)

    def fill(self, disallowed: Mapping[str, str]) -> None:
        """Write the copies. `disallowed` gives some agents another `disallowedTools` line."""
        client = self.original.client
        self.memory = "\n".join(map(self._copy, self.original.memory))
        for name, definition in self.original.commands.items():
            folder = "/".join([*client.command_folders[:1], *name.split(":")])
            path = f"{folder}.md"
            if os.path.basename(definition.path) == "SKILL.md" or not client.command_folders:
                path = f"{client.skill_folders[0]}/{local_name(name)}/SKILL.md"
            self._define(f"/{name}", definition, path, {})
        for name, definition in self.original.agents.items():
            path = f"{client.agent_folders[0]}/{local_name(name)}{client.agent_extension}"
            changed = {"disallowedTools": disallowed[name]} if name in disallowed else {}
            self._define(name, definition, path, changed)

    def _define(
        self, name: str, definition: Definition, path: str, changed: dict[str, str]
    ) -> None:
        text = self._read(definition.path)
        if not text:
            return
        stated = {"name": local_name(name.removeprefix("/")), **changed}
        if path.endswith(".toml"):
            fields = tomllib.loads(text)
            body = str(fields.get("developer_instructions", ""))
            about = {"description": str(fields.get("description", "")), **stated}
            copy = tomlkit.dumps(about | {"developer_instructions": body})
        else:
            fields, body = frontmatter.split(text)
            if self.original.client.name == "claude" and name[0] != "/" and fields.get("model"):
                # Its own text and tools differ from model to model.
                stated["model"] = frontmatter.text_of(fields, "model")
            copy = _inert(text, stated)
        loaded = [self._copy(one) for one in definition.loaded if one != definition.path]
        write(self.project / path, copy)
        self.texts[name] = "\n".join([_SHELL.sub("?", body), *loaded])
        self.descriptions[name] = frontmatter.text_of(fields, "description")

    def _copy(self, path: str) -> str:
        """Copy a document to the same place, and return its text."""
        target = self.project / path
        if os.path.isabs(path):
            if not files.is_inside(path, Path.home()):
                return ""
            target = self.home / os.path.relpath(path, Path.home())
        elif ".." in Path(path).parts:
            return ""
        text = self._read(path)
        if path.lower().endswith(".md"):
            text = _inert(text, {})
        elif any(part.startswith(".") for part in Path(path).parts):
            # It may be a client's settings.
            return ""
        if text and not target.exists():
            write(target, text)
        return text

    def _read(self, path: str) -> str:
        # The build has reported any file that cannot be read.
        with suppress(IsdlcError):
            return self._door.read_listed(path) if path else ""
        return ""


def local_name(name: str) -> str:
    """Return a name that can be a file's, and that a project's own agent or skill may have."""
    return re.sub(r"[^\w-]", "-", name)


def _inert(text: str, stated: dict[str, str]) -> str:
    fields, body = frontmatter.split(text)
    kept = {key: fields[key.lower()] for key in _KEPT if fields.get(key.lower())} | stated
    body = _SHELL.sub("?", body)
    if not kept and not body.lstrip().startswith("---"):
        return body
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in kept.items()]
    return "\n".join(["---", *(lines or ["copied: true"]), "---", body])
