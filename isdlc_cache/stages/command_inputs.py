"""Work out from a command's text what it may read. When unsure, assume more."""

import glob
import itertools
import os
import re
from collections.abc import Mapping, Sequence

from isdlc_cache.errors import IsdlcError
from isdlc_cache.stages import shell
from isdlc_cache.stages.shell import Command, Word

_VARIABLE = r"\$([A-Za-z_]\w*|[0-9@*])|\$\{(\w+|[@*])\}"
_NAME_IN_TEXT = r"""[^\s"'`;&|<>()]+"""
# The shell sets these itself, or the key and the entry's signature already cover them.
_NOT_INHERITED = ("HOME", "PWD", "OLDPWD", "SHLVL", "_")
_MAX_CHOICES = 200
_MAX_PATTERN = 500

# These programs never read the files that their arguments name.
_READING_NO_FILE = {
    *(":", "true", "false", "echo", "printf", "sleep", "exit", "return", "break"),
    *("continue", "wait", "shift", "kill", "seq", "expr", "tr", "tee", "yes"),
    *("basename", "dirname", "let", "read", "unset", "set", "mkdir", "touch", "rm"),
}
_READING_NAMED_FILES = {
    *("cat", "tac", "nl", "head", "tail", "wc", "sort", "uniq", "cut"),
    *("paste", "join", "comm", "cmp", "rev", "fold", "fmt", "od", "xxd"),
    *("base64", "cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum", "grep", "egrep"),
    *("fgrep", "test", "[", "[["),
    *("cd", "pushd", "popd"),
}
# With these arguments, one of those programs reads more than the files that it is given.
_READING_MORE = {
    ("wc", "sort"): r"^--files0",
    ("cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum"): r"^-[a-z]*c|^--check",
    ("grep", "egrep", "fgrep"): r"^-(?![ef])[A-Za-z]*[rRd]|^--(dereference-)?recursive|^--direc",
    ("test", "[", "[["): r"^-([bcghkprtuwxGLNOS]|nt|ot|ef)$",
}


class _Computed(Exception):
    """The word's value is known only when the script runs."""


class CommandInputs:
    """The files, variables and programs that a command's text names."""

    def __init__(self, command: Sequence[str], folder: str, environment: Mapping[str, str]) -> None:
        self._folder = folder
        self._environment = {**environment, "PWD": folder}
        # The values that the script may give each variable. None stands for any.
        self._assigned: dict[str, list[Word | None]] = {}
        # Literal file names, and names in a script, which may be globs or follow a `cd`.
        self._names: list[str] = []
        self._script_names: list[str] = []
        self._places = [""]
        # The inherited variables that a script uses, and the programs that it starts.
        self.variables: dict[str, str | None] = {}
        self.programs: list[str] = []
        # The programs that may read anything.
        self.unknown_programs: list[str] = []
        self.has_computed_names = False
        self._follow_command(Command([shell.literal(word) for word in command], [], [], []))

    def paths(self) -> list[str]:
        """Return every path that the command could read, relative to the working folder."""
        paths = []
        for place, name in itertools.product(self._places, dict.fromkeys(self._script_names)):
            path = os.path.join(place, os.path.expanduser(name))
            paths.append(path)
            if re.search(r"[*?\[]", name) and len(name) < _MAX_PATTERN:
                pattern = os.path.join(glob.escape(place), os.path.expanduser(name))
                paths += glob.glob(pattern, root_dir=self._folder)
        return list(dict.fromkeys([*self._names, *paths]))

    def _follow_script(self, script: str, arguments: list[Word]) -> None:
        try:
            commands = shell.parse(script)
        except ValueError:
            self.has_computed_names = True
            self._add_names_in(Word(script, ""))
            return
        # Any argument may end up as any of $1 to $9, since `shift` moves them.
        for name in "0123456789@*":
            self._assigned.setdefault(name, []).extend(arguments)
        # A loop or a branch can reach a use from any assignment, so their order is ignored.
        for command in commands:
            self._note_assignments(command)
        for command in commands:
            self._follow_command(command)

    def _note_assignments(self, command: Command) -> None:
        for name, value in command.assignments:
            self._assigned.setdefault(name, []).append(value)
        name, *arguments = [word.text for word in command.words] or [""]
        if name == "read" or (name == "printf" and "-v" in arguments):
            self._assigned.update({variable: [None] for variable in (*arguments, "REPLY")})
        elif name == "set" and arguments and not re.match(r"[-+]\w", arguments[0]):
            self._assigned.update({number: [None] for number in "123456789@*"})

    def _follow_command(self, command: Command) -> None:
        for word in command.sources:
            self._add_word(word, is_read=True)
        for word in (*(value for _, value in command.assignments), *command.texts):
            self._add_word(word, is_read=False)
            self._add_names_in(word)
        if command.words:
            self._follow_words(command.words)

    def _follow_words(self, words: list[Word]) -> None:
        texts = [word.text for word in words]
        name = _known_name(texts[0])
        script_index = shell.script_index(texts)
        self.programs.append(texts[0])
        for index, word in enumerate(words):
            # A folder that the script itself makes must not look like an edit.
            if index != script_index and name != "mkdir":
                self._add_word(word, is_read=name not in _READING_NO_FILE)
        if name in ("cd", "pushd"):
            self._enter(words[1:] or [shell.literal("~")])
        if name in ("eval", "xargs"):
            self.has_computed_names = True
        if script_index:
            script = words[script_index]
            self.has_computed_names |= "$" in script.expanded
            self._follow_script(script.text, words[script_index + 1 :])
        if name in _READING_NAMED_FILES:
            # As in `grep -fwords.txt`.
            self._script_names += [text[2:] for text in texts if re.match(r"-f.", text)]
        if not (_reads_only_its_arguments(texts) or (script_index and name in shell.SHELLS)):
            self.unknown_programs.append(texts[0])

    def _add_word(self, word: Word, *, is_read: bool) -> None:
        if not word.source:
            self._names += _forms(word.text)
            return
        for name in word.variables:
            if name.isidentifier() and name not in _NOT_INHERITED:
                self.variables[name] = self._environment.get(name)
        try:
            values = self._values(word)
        except _Computed:
            values = []
            self.has_computed_names |= is_read
        # Python's globs and the shell's differ here.
        if re.search(r"\*\*|\[\^|\[:", word.unquoted):
            self.has_computed_names = True
        for value in values:
            self._script_names += _forms(value)
        self._add_names_in(word)

    def _add_names_in(self, word: Word) -> None:
        """A word may be a program of its own, as in `python -c "open('a.txt')"`."""
        for piece in re.findall(_NAME_IN_TEXT, word.text.replace("\0", "")):
            self._script_names.append(re.sub(_VARIABLE, self._inherited, piece))

    def _inherited(self, variable: re.Match[str]) -> str:
        return self._environment.get(variable[1] or variable[2], "")

    def _values(self, word: Word, within: tuple[str, ...] = ()) -> list[str]:
        """Return every value that a word may have. `within` are the variables being expanded."""
        if "\0" in word.text:
            return []
        values = [word.text]
        if "$" in word.expanded:
            values = self._fill(word, within)
        elif "\\$" in word.text:
            values.append(word.text.replace("\\$", "$"))
        if "$" in word.unquoted:
            values += " ".join(values).split()
        if re.search(r"\{.*(,|\.\.).*\}", word.unquoted):
            values = _without_braces(values)
        return values

    def _fill(self, word: Word, within: tuple[str, ...]) -> list[str]:
        variables = list(re.finditer(_VARIABLE, word.text))
        if len(variables) != word.expanded.count("$") or "${?" in word.text:
            raise _Computed
        values, position = [""], 0
        for variable in variables:
            before = word.text[position : variable.start()]
            choices = self._choices(variable[1] or variable[2], within)
            values = [start + before + end for start, end in itertools.product(values, choices)]
            position = variable.end()
            if len(values) > _MAX_CHOICES:
                raise _Computed
        return [value + word.text[position:] for value in values]

    def _choices(self, name: str, within: tuple[str, ...]) -> list[str]:
        if name in within or len(within) > 4:
            raise _Computed
        choices = [self._environment.get(name, "")]
        for word in self._assigned.get(name, []):
            if word is None:
                raise _Computed
            choices += self._values(word, (*within, name))
        return list(dict.fromkeys(choices))

    def _enter(self, arguments: list[Word]) -> None:
        try:
            targets = [os.path.expanduser(value) for value in self._values(arguments[-1])]
        except _Computed:
            return
        places = [os.path.join(*pair) for pair in itertools.product(self._places, targets)]
        if len(places) > _MAX_CHOICES or re.search(r"[*?\[]", " ".join(targets)):
            self.has_computed_names = True
        else:
            self._places = list(dict.fromkeys([*self._places, *places]))


def _reads_only_its_arguments(command: Sequence[str]) -> bool:
    name = _known_name(command[0])
    for programs, arguments in _READING_MORE.items():
        if name in programs and any(re.search(arguments, w) for w in command[1:]):
            return False
    return name in _READING_NO_FILE or name in _READING_NAMED_FILES


def _known_name(word: str) -> str:
    """Return `cat` for `/bin/cat`, but not for `./cat`, which is the project's own program."""
    return os.path.basename(word) if word.startswith(("/bin/", "/usr/bin/")) else word


def _without_braces(values: list[str]) -> list[str]:
    # Loading wcmatch takes as long as the rest of a hit, and few scripts have braces.
    from isdlc_cache.system import globs

    try:
        return list(itertools.chain.from_iterable(map(globs.alternatives, values)))
    except IsdlcError:
        raise _Computed from None


def _forms(word: str) -> list[str]:
    """Return the word, the value of `--flag=value`, and the file of `@file`."""
    return [form for form in (word, word.partition("=")[2], word.removeprefix("@")) if form]
