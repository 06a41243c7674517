"""Decides how the instruction files that a client would lose are delivered to it.

Claude Code gets a generated rule for each, and Gemini CLI a generated file that imports it. Codex
has settings for its root file, and gets the rest from our hooks. Copilot CLI loses none at first.
"""

import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import arrivals, codex, gemini, table
from isdlc_cache.context import door, generated, instruction_files
from isdlc_cache.context.source_files import Sources, digest

_IMPORT = re.compile(r"(?<!\S)@(\S+)")
_NESTED_LIMITS = {
    "gemini": "Gemini CLI gives it only to the first agent that reads or edits a file there, and"
    " not for a shell command.",
    "copilot": "Copilot CLI loads it when a file there is viewed, and not for an edit or a shell"
    " command.",
}


class Losses:
    """What the clients would lose in one checkout, as it is now."""

    def __init__(self, root: str) -> None:
        self.sources = Sources(root)
        self._found = instruction_files.find(self.sources)

    def of(self, client: str, started_in: str = "") -> list[instruction_files.InstructionFile]:
        if not self._found.files:
            return []
        rows = arrivals.arrivals(self.sources, table.find(client), self._found, started_in)
        return [row.file for row in rows if row.is_lost]

    def remedies(self, clients: Sequence[str]) -> dict[str, str]:
        """Return the files to generate for these clients, as text by path."""
        wanted: dict[str, str] = {}
        if "claude" in clients:
            wanted |= {_rule_path(file): _rule(file) for file in self.of("claude")}
            # Started in a subfolder, it drops the root file's imports, but follows a link.
            importers = {file.path: file.imported_by for file in self._found.files}
            is_linked = os.path.islink(self.sources.full(".claude"))
            if "CLAUDE.md" in importers.get("AGENTS.md", ()) and not is_linked:
                wanted[generated.LINK] = generated.LINK_TARGET
        if "gemini" in clients:
            wanted |= self._pointers(self.of("gemini"))
        root = self.sources.root
        return {path: text for path, text in wanted.items() if generated.is_free(root, path)}

    def codex_settings(self) -> str:
        """Return the lines that make Codex load a root CLAUDE.md, and long files whole."""
        sizes: Counter[PurePosixPath] = Counter()
        lines = ""
        for file in self._found.files:
            if file.is_main and file.kind == instruction_files.SHARED:
                sizes[PurePosixPath(file.folder)] += self.sources.size(file.path)
                if not file.folder and not self.sources.watch("AGENTS.md"):
                    lines += f'project_doc_fallback_filenames = ["{file.path}"]\n'
        # Its limit is for all the files from the root down to the folder that it starts in.
        for folder in sizes:
            if sum(sizes[one] for one in (folder, *folder.parents)) > codex.DEFAULT_BYTES:
                return f"{lines}project_doc_max_bytes = 1_000_000\n"
        return lines

    def _pointers(self, lost: list[instruction_files.InstructionFile]) -> dict[str, str]:
        pointers = {}
        for folder in dict.fromkeys(file.folder for file in lost if file.is_main):
            places = (posixpath.join(folder, name) for name in instruction_files.MAIN_NAMES)
            main = next(filter(self.sources.size, map(self.sources.as_saved, places)), "")
            if main and self._passes_with_imports(main):
                name = posixpath.relpath(main, folder or ".")
                pointers[posixpath.join(folder, "GEMINI.md")] = generated.pointer(name)
        return pointers

    def _passes_with_imports(self, path: str) -> bool:
        """Ask the door about each file that Gemini CLI might import, since it will not ask."""
        paths = [path]
        for importer in paths:
            try:
                text = self.sources.door.read(importer)
            except IsdlcError:
                return False
            for word in _IMPORT.findall(text):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(importer), word))
                if other not in paths and self.sources.watch(other) and self.sources.is_file(other):
                    paths.append(other)
        return not self.sources.door.hidden_from("gemini", paths)


def served(root: str, rows: Iterable[arrivals.Arrival]) -> set[tuple[str, str]]:
    """Return the path and client of each lost file that the install delivers whole."""
    clients = table.installed_names(root)
    if not clients:
        return set()
    # Each start generates what is missing.
    wanted = Losses(root).remedies(clients)
    found = set()
    for row in rows:
        if row.client == "claude":
            is_linked = row.file.path == "AGENTS.md" and generated.is_ours(root, generated.LINK)
            is_served = is_linked or _rule_path(row.file) in wanted
        elif row.client == "gemini":
            pointer = posixpath.join(row.file.folder, "GEMINI.md")
            is_served = pointer in wanted and not _is_cut_by_gemini(row.file)
        else:
            is_served = row.client in clients and row.client == "codex"
        if row.is_lost and is_served:
            found.add((row.file.path, row.client))
    return found


def limit(row: arrivals.Arrival) -> str:
    """Say what the client makes impossible for this file, even with our help."""
    file = row.file
    if row.client == "gemini" and _is_cut_by_gemini(file):
        return f"Gemini CLI cuts a folder's file of over {gemini.ON_TOUCH_BYTES:,} bytes. Split it."
    if row.arrives == arrivals.NEVER and not row.is_lost:
        return ""
    if row.client == "gemini" and (word := _false_import(file.text)):
        return (
            f"Gemini CLI takes a word such as @{word} for an import, and shows it inside an error"
            " comment. Put such words in backticks."
        )
    is_agents_file = file.path.endswith("/AGENTS.md") and row.instead == "AGENTS.md"
    if row.client == "claude" and is_agents_file:
        return "Claude Code loads it when a file there is read, and not when one is only written."
    if file.folder:
        return _NESTED_LIMITS.get(row.client, "")
    if row.client == "claude" and file.kind == instruction_files.IMPORT:
        return "Started in a subfolder, Claude Code does not follow this import."
    return ""


def _false_import(text: str) -> str:
    """Return a word outside code that starts with `@` and names no document, such as a package."""
    for word in _IMPORT.findall(re.sub(r"(?s)(`+).*?\1", "`", text)):
        if word[0].isalpha() and not door.is_document(word):
            return str(word)
    return ""


def _is_cut_by_gemini(file: instruction_files.InstructionFile) -> bool:
    return bool(file.folder) and len(file.text.encode()) > gemini.ON_TOUCH_BYTES


def _rule_path(file: instruction_files.InstructionFile) -> str:
    label = re.sub(r"[^A-Za-z0-9]+", "-", file.folder)[-40:].strip("-") or "root"
    return f"{generated.RULES}/{label}-{digest(file.folder + file.path)[:8]}.md"


def _rule(file: instruction_files.InstructionFile) -> str:
    text = file.text
    if "@" in text:
        # Outside a code block, a rule's imports would load at the start, from the wrong folder.
        fence = "```" + max(re.findall("`*", text), key=len)
        text = f"{fence}markdown\n{text}\n{fence}"
    header = ""
    if file.folder:
        pattern = json.dumps(f"/{generated.literal_pattern(file.folder)}/**", ensure_ascii=False)
        header = f"---\npaths: [{pattern}]\n---\n"
    note = "<!-- isdlc renews this copy at each start. Edit the original. -->"
    return f"{header}{note}\n\n{instruction_files.heading(file.path, file.folder)}\n\n{text}\n"
