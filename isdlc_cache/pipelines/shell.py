"""Parse a shell script into simple commands. shlex reads the words, and we read the rest."""

import io
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from isdlc_cache.base.text import read_word

SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "mksh", "yash", "posh", "rbash", "ksh93")

_KEYWORDS = (
    *("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac"),
    *("!", "{", "}", "time", "exec", "export", "local", "readonly"),
)
_BETWEEN_WORDS = r"[ \t\r]+|#.*|(?P<operator>\d*(?:<<<|<<-|[<>][<>&|]?)|[;&|()`\n])"
_SUBSTITUTION = r"\$\(\((?P<sum>[^()]*)\)\)|\$\((?P<new>[^()]*)\)|`(?P<old>[^`]*)`"
_MAX_NESTING = 20


class Word(NamedTuple):
    """`text` is without quotes, and `source` is as it was written."""

    text: str
    source: str

    @property
    def expanded(self) -> str:
        """Return the parts in which the shell fills in variables."""
        kept = re.sub(r"""'[^']*'|\\.|("(?:\\.|[^"\\])*")""", r"\1", self.source, flags=re.S)
        return re.sub(r"\\.", "", kept)

    @property
    def unquoted(self) -> str:
        """Return the parts in which the shell also matches file names."""
        return re.sub(r'"[^"]*"', "", self.expanded)

    @property
    def variables(self) -> list[str]:
        return re.findall(r"\$\{?[#!]?([A-Za-z_]\w*|[0-9@*])", self.expanded)


class Command(NamedTuple):
    words: list[Word]
    # Each variable that it sets, with a value. A loop's variable has several.
    assignments: list[tuple[str, Word]]


def program_name(word: str) -> str:
    return os.path.basename(word).removesuffix(".exe")


def script_index(command: Sequence[str]) -> int | None:
    """Return the index of SCRIPT in `sh -c SCRIPT`, which may have options or a wrapper."""
    for start, word in enumerate(command):
        if program_name(word) in SHELLS and (index := _operand_of_c(command, start + 1)):
            return index
    return None


def _operand_of_c(command: Sequence[str], index: int) -> int | None:
    has_c = False
    while index < len(command) and command[index].startswith(("-", "+")):
        option = command[index]
        index += 1
        if option in ("-", "--"):
            break
        if option in ("--rcfile", "--init-file"):
            index += 1
        elif not option.startswith("--"):
            has_c = has_c or "c" in option
            # Each `o` takes the name of a setting, as in `-eo pipefail`.
            index += option.lower().count("o")
    return index if has_c and index < len(command) else None


def parse(script: str) -> list[Command]:
    """Return every command, also those in `$(…)`. Raise `ValueError` if it is too complex."""
    inner: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        if match["sum"] is None:
            text = match["new"] or match["old"] or ""
        else:
            operands = re.findall(r"[A-Za-z_]\w*|(?<=\$)\d", match["sum"])
            text = "let " + " ".join(f"${name}" for name in operands)
        inner.append(text)
        # It stands for a value that is not known, made from these variables.
        names = re.findall(r"\$\{?(\w+|[@*])", text)
        return "${?" + "".join(f"${name}" for name in names) + "}"

    script = script.replace("\\\n", "")
    for _ in range(_MAX_NESTING):
        script = re.sub(_SUBSTITUTION, set_aside, script)
    commands = []
    for text in (script, *inner):
        commands += _Reader(text).read()
    return commands


class _Reader:
    def __init__(self, script: str) -> None:
        self._script = script + "\n"
        self._source = io.StringIO(self._script)
        self._commands = [Command([], [])]
        self._redirection = ""
        # The words that end the here-documents which begin on the next line.
        self._endings: list[Word] = []

    def read(self) -> list[Command]:
        pattern = re.compile(_BETWEEN_WORDS)
        while (start := self._source.tell()) < len(self._script):
            between = pattern.match(self._script, start)
            if between is None:
                text = read_word(self._source)
                self._add_word(Word(text, self._script[start : self._source.tell()]))
                continue
            self._source.seek(between.end())
            if between["operator"]:
                self._add_operator(between["operator"].lstrip("0123456789"))
        return [_with_loop_variable(command) for command in self._commands if any(command)]

    def _add_word(self, word: Word) -> None:
        command, redirection = self._commands[-1], self._redirection
        self._redirection = ""
        following = self._script[self._source.tell()]
        if re.search(r"\$\(|`", word.expanded + following) or word.source[-1] + following == "=(":
            raise ValueError("an array, or brackets within a substitution")
        if redirection in ("<<", "<<-"):
            self._endings.append(word)
        elif redirection:
            return
        elif command.words:
            command.words.append(word)
        elif assignment := re.match(r"([A-Za-z_]\w*)\+?=", word.source):
            end = assignment.end()
            command.assignments.append((assignment[1], Word(word.text[end:], word.source[end:])))
        elif word.source not in _KEYWORDS:
            command.words.append(word)

    def _add_operator(self, operator: str) -> None:
        if operator.startswith(("<", ">")):
            self._redirection = operator
            return
        if operator == "\n":
            while self._endings:
                self._skip_here_document(self._endings.pop(0))
        self._redirection = ""
        self._commands.append(Command([], []))

    def _skip_here_document(self, ending: Word) -> None:
        for line in self._source:
            if line.strip("\t\n") == ending.text:
                return


def _with_loop_variable(command: Command) -> Command:
    if len(command.words) < 2 or command.words[0].source != "for":
        return command
    name = command.words[1].text
    values = command.words[3:] or [Word("$@", '"$@"')]
    return command._replace(words=[], assignments=[(name, value) for value in values])
