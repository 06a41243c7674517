"""Refuse a pipeline command in which an argument or an earlier output could run as code.

A shell gets values as variables, which keeps them text. That does not help inside
`python -c`, `eval` or an awk program, so only a plain word is allowed there.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.pipelines import shell
from isdlc_cache.pipelines.definition import as_text, find_references, replace_references
from isdlc_cache.pipelines.shell import Command, Word

Detail = TypeVar("Detail")

# Interpreters, each with the options that introduce its code.
_CODE_OPTIONS = {
    r"(python|pypy)[\d.]*|py": r"-[A-Za-z]*[cm]",
    r"node(js)?|deno|bun|tsx|ts-node": r"-[ep]+|--eval|--print|eval",
    r"(perl|ruby|lua|luajit)[\d.]*|Rscript|R|osascript|julia|groovy": r"-[A-Za-z0-9]*?[eE]",
    r"php[\d.]*": r"-[rBRE]",
    r"fish|t?csh|nu|xonsh|elvish|tclsh|expect|" + "|".join(shell.SHELLS): r"-[a-z]*c|--command",
}
# Other programs that take code, but only after an option.
_COMMAND_OPTIONS = {
    r"su|sg|runuser|flock|script|npx|npm|psql|vim?|ex": r"-[a-z]*c|--command|--call",
    r"nix-shell|mysql|mariadb|mongosh|emacs|make": r"-e|--run|--command|--execute|--eval",
    r"env": r"-[a-z]*S|--split-string",
    r"git": r"-c|--exec|--upload-pack|--receive-pack|--[a-z]+-filter|foreach",
    r"tar|rsync": r"-[Ie]|--to-command|--checkpoint-action|--use-compress-program|--rsh",
    r"printf|test|\[": r"-v",
}
# Their first operand is their program. The options given take a value that is not.
_PROGRAM_FIRST: dict[str, dict[str, int]] = {
    r"[gmn]?awk": {"-v": 1, "-F": 1},
    r"g?sed": {},
    r"jq|yq": {"--arg": 2, "--argjson": 2, "--slurpfile": 2, "--rawfile": 2, "--indent": 1},
}
_ALL_CODE = r"eval|let|trap|alias|declare|typeset|ssh|watch|parallel|pwsh|powershell|cmd|sqlite3"
# They run the command that their arguments give.
_WRAPPERS = (
    r"env|sudo|doas|nice|nohup|timeout|xargs|find|stdbuf|setsid|command|builtin|busybox|time"
    r"|uvx?|poetry|pipenv|pdm|npx|bundle|docker|podman|kubectl|conda|mise|flock"
)
# They have options that run code, and take options anywhere.
_OPTIONS_RUN_CODE = r"git|find|tar|rsync|zip|make|sort|rg|g?sed|[gmn]?awk|node|perl|ruby|php|scp"
_POSITIONS = "0123456789@*"
_VALUED_OPTIONS = ("-W", "-X", "-I", "-M", "-r", "-d", "-o", "--require", "--import", "--loader")
_NUMERIC_TESTS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v"}


class Rule(NamedTuple):
    """What a value must look like in one kind of place."""

    safe_pattern: str
    problem: str
    remedy: str


_AS_CODE = Rule(
    r"(\w[\w.-]*)?",
    "would be read as code",
    "Pass it as an argument of its own, or under `inputs`; only a plain word may stand in code.",
)
_AS_PROGRAM = Rule(r"([\w./][\w./+-]*)?", "would be run as a command", "Name the program itself.")
_AS_OPTION = Rule(r"(?s)(?!-).*", "would be read as an option", "Put `--` before it.")
_AS_OPTIONS = Rule(r"(?s)(?!-|.*\s-).*", "would be read as an option", "Quote it, after `--`.")


class RiskyUse(NamedTuple):
    reference: str
    program: str
    rule: Rule


def check(command: Sequence[str], values: Mapping[str, object]) -> None:
    """Raise if a program would read one of `values` as code, a command or an option."""
    for reference, program, rule in _Search(command).risky_uses():
        if reference not in values:
            continue
        # An earlier stage's answer may be a model's, which must not choose what runs.
        may_choose = rule is not _AS_PROGRAM or reference.startswith("ARG_")
        if not may_choose or not re.fullmatch(rule.safe_pattern, as_text(values[reference])):
            cause = f"the value of ${reference} {rule.problem} in `{program}`"
            raise IsdlcError(cause, remedy=rule.remedy)


class _Search:
    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._references = find_references(*command)
        self._functions = re.findall(r"([\w-]+) *\(\)", " ".join(command))
        # The references whose values each of a script's variables may hold.
        self._carried = {_variable(name): {name} for name in self._references}

    def risky_uses(self) -> Iterator[RiskyUse]:
        script_index = shell.script_index(self._command)
        words = []
        for index, text in enumerate(self._command):
            # We fill values into every word but the script, as a shell would between quotes.
            filled = [] if index == script_index else find_references(text)
            words.append(Word(text, "".join(f'"${{{_variable(name)}}}"' for name in filled)))
        return self._in_command(words)

    def _in_script(self, script: str) -> Iterator[RiskyUse]:
        script = replace_references(script, lambda name: f"${{{_variable(name)}}}")
        try:
            commands = shell.parse(script)
        except ValueError:
            # The script cannot be parsed, so assume that any program it names gets every value.
            for name in re.findall(r"(?<![\w$.-])[\w.]+", script):
                if _takes_code(name) or "$((" in script:
                    yield from self._all(name)
            return
        # Twice, since a loop can carry a value back to an earlier line.
        for command in commands * 2:
            self._note_assignments(command)
        for command in commands:
            yield from self._in_command(command.words)

    def _note_assignments(self, command: Command) -> None:
        for name, value in command.assignments:
            self._assign([name], self._held_by([value]))
        texts = [word.text for word in command.words]
        if texts[:1] == ["read"]:
            self._assign(texts[1:], set(self._references))
        elif texts[:1] == ["set"] or (texts and texts[0] in self._functions):
            self._assign(_POSITIONS, self._held_by(command.words))

    def _assign(self, names: Sequence[str], held: set[str]) -> None:
        for name in names:
            self._carried.setdefault(name, set()).update(held)

    def _held_by(self, words: list[Word]) -> set[str]:
        held: set[str] = set()
        for word in words:
            held.update(*(self._carried.get(name, ()) for name in word.variables))
        return held

    def _in_command(self, words: list[Word]) -> Iterator[RiskyUse]:
        if not words:
            return
        first, *arguments = words
        name = shell.program_name(first.text)
        if script_index := shell.script_index([word.text for word in words]):
            yield from self._in_words([words[script_index]], name, _AS_CODE)
            self._assign(_POSITIONS, self._held_by(words[script_index + 1 :]))
            yield from self._in_script(words[script_index].text)
        if first.variables:
            yield from self._in_words([first], first.text, _AS_PROGRAM)
            yield from self._in_words(_after(r"-[a-z]*[ce]", arguments), first.text, _AS_CODE)
        elif re.fullmatch(_WRAPPERS, name):
            yield from self._in_wrapper(name, arguments)
        elif name in (".", "source"):
            yield from self._in_words(arguments[:1], name, _AS_PROGRAM)
        if not (script_index and name in shell.SHELLS):
            yield from self._in_arguments(name, arguments)

    def _in_wrapper(self, name: str, arguments: list[Word]) -> Iterator[RiskyUse]:
        for index, word in enumerate(arguments):
            if _takes_code(shell.program_name(word.text)):
                # `xargs -I` puts its input into the code that it runs.
                if name == "xargs" and any(w.text.startswith(("-I", "-i")) for w in arguments):
                    yield from self._all(name)
                yield from self._in_command(arguments[index:])
                return
        operands = [word for word in arguments if not re.match(r"-|\w+=|\d", word.text)]
        if name != "find":
            yield from self._in_words(operands[:1], name, _AS_PROGRAM)

    def _in_arguments(self, name: str, arguments: list[Word]) -> Iterator[RiskyUse]:
        texts = [word.text for word in arguments]
        code: list[Word] = []
        if re.fullmatch(_ALL_CODE, name) or (name == "[[" and _NUMERIC_TESTS & {*texts}):
            code = arguments
        elif option := _look_up(_COMMAND_OPTIONS, name):
            code = _after(option, arguments)
        elif (valued := _look_up(_PROGRAM_FIRST, name)) is not None:
            code = _after(r"-[A-Za-z]*e|--expression|--source", arguments)
            code = code or _first_operand(arguments, valued)
        elif option := _look_up(_CODE_OPTIONS, name):
            options = _leading_options(option, arguments)
            code = _after(option, options)
            if not code:
                yield from self._in_script_file(name, options, arguments[len(options) :])
        yield from self._in_words(code, name, _AS_CODE)
        if re.fullmatch(_OPTIONS_RUN_CODE, name):
            for word in _could_be_options(arguments):
                rule = _AS_OPTIONS if "$" in word.unquoted else _AS_OPTION
                yield from self._in_words([word], name, rule)

    def _in_script_file(
        self, name: str, options: list[Word], operands: list[Word]
    ) -> Iterator[RiskyUse]:
        texts = {word.text for word in (*options, *operands[:1])}
        if texts & {"--version", "-V"}:
            return
        if not operands or texts & {"-", "-s", "/dev/stdin"}:
            # The code comes by a pipe or a here-document.
            yield from self._all(name)
        yield from self._in_words([*options, *operands[:1]], name, _AS_PROGRAM)

    def _in_words(self, words: list[Word], program: str, rule: Rule) -> Iterator[RiskyUse]:
        return (RiskyUse(reference, program, rule) for reference in sorted(self._held_by(words)))

    def _all(self, program: str) -> Iterator[RiskyUse]:
        return (RiskyUse(reference, program, _AS_CODE) for reference in self._references)


def _variable(reference: str) -> str:
    return re.sub(r"\W", "_", reference)


def _look_up(table: Mapping[str, Detail], name: str) -> Detail | None:
    return next((detail for names, detail in table.items() if re.fullmatch(names, name)), None)


def _takes_code(name: str) -> bool:
    return any(re.fullmatch(names, name) for names in (*_CODE_OPTIONS, *_PROGRAM_FIRST, _ALL_CODE))


def _after(option: str, arguments: list[Word]) -> list[Word]:
    """Return the values of an option, whether they follow it or are joined to it."""
    found = []
    for index, word in enumerate(arguments):
        if re.fullmatch(option, word.text):
            found += [word for word in arguments[index + 1 : index + 3] if word.text != "--"][:1]
        elif word.text.startswith("-") and re.match(option, word.text):
            found.append(word)
    return found


def _leading_options(code_option: str, arguments: list[Word]) -> list[Word]:
    """Return an interpreter's own arguments, which end at the script's file."""
    previous = ""
    for index, word in enumerate(arguments):
        is_value = previous in _VALUED_OPTIONS or re.fullmatch(code_option, previous)
        if not (is_value or word.text.startswith("-") or word.text == "eval"):
            return arguments[:index]
        previous = word.text
    return arguments


def _first_operand(arguments: list[Word], valued: Mapping[str, int]) -> list[Word]:
    index = 0
    while index < len(arguments) and re.match(r"-.", arguments[index].text):
        index += 1 + valued.get(arguments[index].text, 0)
    return arguments[index : index + 1]


def _could_be_options(arguments: list[Word]) -> list[Word]:
    """Return the words before `--` that begin with a value, except after `-m` and the like."""
    found, previous = [], ""
    for word in arguments:
        if word.text in ("--", "--end-of-options"):
            break
        if word.text.startswith("$") and previous not in ("-m", "--message", "--grep", "-name"):
            found.append(word)
        previous = word.text
    return found
