"""Refuse a pipeline's command in which an argument or an earlier output could run as code.

A shell gets values as variables, which keeps them text. That does not help inside `python -c`,
`eval` or an awk program, so only a plain word is allowed there. Where we are unsure, we refuse.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import is_operator, shell_commands
from isdlc_cache.pipelines.definition import as_text, find_references

_SHELLS = r"(ba|da|z|k|a|mk|ya|po|rba)?sh|ksh93"
# Programs that run a script, or their input, each with the options that give code instead.
_INTERPRETERS = {
    r"(python|pypy)[\d.]*|py": r"-[A-Za-z]*[cm]",
    r"node(js)?|deno|bun|tsx|ts-node": r"-[ep]+|--eval|--print|eval",
    r"(perl|ruby|lua|luajit)[\d.]*|Rscript|R|osascript|julia|groovy": r"-[A-Za-z0-9]*?[eE]",
    r"php[\d.]*": r"-[rBRE]",
    rf"fish|t?csh|nu|xonsh|elvish|tclsh|expect|source|\.|{_SHELLS}": r"-[a-z]*c|--command",
}
# Other programs that take code after an option.
_CODE_OPTIONS = {
    r"su|sg|runuser|flock|script|npx|npm|psql|vim?|ex": r"-[a-z]*c|--command|--call",
    r"nix-shell|mysql|mariadb|mongosh|emacs|make": r"-e|--run|--command|--execute|--eval",
    r"env": r"-[a-z]*S|--split-string",
    r"git": r"-c|--exec|--upload-pack|--receive-pack|--[a-z]+-filter|foreach",
    r"tar|rsync": r"-[Ie]|--to-command|--checkpoint-action|--use-compress-program|--rsh",
    r"printf|test|\[": r"-v",
    r"[gmn]?awk|g?sed": r"-[A-Za-z]*e|--expression|--source",
}
_FIRST_OPERAND_IS_CODE = r"[gmn]?awk|g?sed|jq|yq"
_ALL_IS_CODE = r"eval|let|trap|alias|declare|typeset|ssh|watch|parallel|pwsh|powershell|cmd|sqlite3"
_TAKES_CODE = "|".join([*_INTERPRETERS, _FIRST_OPERAND_IS_CODE, _ALL_IS_CODE])
_HAS_RISKY_OPTIONS = r"git|find|tar|rsync|zip|make|sort|rg|g?sed|[gmn]?awk|node|perl|ruby|php|scp"
_RUNS_ITS_ARGUMENTS = (
    r"env|sudo|doas|nice|nohup|timeout|xargs|find|stdbuf|setsid|command|builtin|busybox"
    r"|uvx?|poetry|pipenv|pdm|npx|bundle|docker|podman|kubectl|conda|mise|flock"
)
_BEFORE_A_PROGRAM = r"(?s)if|then|elif|else|while|until|do|!|\{|time|exec|\w+\+?=.*"
# The number of values that follow each option, where it is not none.
_INTERPRETER_VALUES = dict.fromkeys(("-W", "-X", "-I", "-r", "-d", "--require", "--import"), 1)
_FILTER_VALUES = {"-v": 1, "-F": 1, "--indent": 1, "--arg": 2, "--argjson": 2, "--rawfile": 2}

_HERE_DOCUMENT = r"""(?s)<<-?\s*['"]?(\w+)['"]?([^\n]*)\n.*?\n\t*\1(?=\n|\Z)"""
_SUBSTITUTION = r"\$\(\(([^()]*)\)\)|\$\(([^()]*)\)|`([^`]*)`"
_VARIABLE = r"\$\{?[#!]?(STAGE_[\w-]+\.\w+|\w+|[@*])"
# This stands for any of the stage's values.
_ANY = "$__any"


class Place(NamedTuple):
    """One kind of place in a command, and what a value must look like there."""

    safe_pattern: str
    problem: str
    remedy: str


_CODE = Place(
    r"(\w[\w.-]*)?",
    "would be read as code",
    "Pass it as an argument of its own, or under `inputs`; only a plain word may stand in code.",
)
_PROGRAM = Place(r"([\w./][\w./+-]*)?", "would be run as a command", "Name the program itself.")
_OPTION = Place(r"(?s)(?!-|.*\s-\S).*", "would be read as an option", "Put `--` before it.")


class RiskyWords(NamedTuple):
    words: Sequence[str]
    place: Place
    program: str


def check(command: Sequence[str], values: Mapping[str, object]) -> None:
    """Raise if a program would read one of `values` as code, a command or an option."""
    carriers = _carriers(command)
    if index := script_index(command):
        # The script gets its values as variables, so it counts by what it does with them.
        found = [*_in_command([*command[:index], ":"]), *_in_script(command[index])]
    else:
        found = list(_in_command(list(command)))
    for words, place, program in found:
        if carriers.intersection(re.findall(_VARIABLE, " ".join(words))):
            words = command
        for reference in filter(values.__contains__, find_references(*words)):
            # An earlier stage's answer may be a model's, which must not choose what runs.
            may_stand = place is not _PROGRAM or reference.startswith("ARG_")
            if not may_stand or not re.fullmatch(place.safe_pattern, as_text(values[reference])):
                cause = f"the value of ${reference} {place.problem} in `{program}`"
                raise IsdlcError(cause, remedy=place.remedy)


def script_index(command: Sequence[str]) -> int | None:
    """Return the index of SCRIPT in `sh -c SCRIPT`, which may have options or a wrapper."""
    in_shell = has_c = False
    for index, word in enumerate(command):
        is_value = re.fullmatch(r"[-+][a-z]*[oO]|--rcfile|--init-file", command[index - 1])
        if in_shell and (is_value or word.startswith(("-", "+"))):
            has_c = has_c or bool(re.match(r"-[A-Za-z]*c", word))
        elif has_c:
            return index
        else:
            in_shell = bool(re.fullmatch(_SHELLS, _name(word)))
    return None


def _carriers(command: Sequence[str]) -> set[str]:
    """Return the names of the script's own variables that may hold a value."""
    text, names = "\n".join(command), {_ANY[1:]}
    has_arguments = script_index(command) not in (None, len(command) - 1)
    if has_arguments or re.search(r"\(\)|\bset --|sh -\w*c", text):
        names.update("0123456789@*")
    names.update(" ".join(re.findall(r"\bread ([\w -]*)", text)).split())
    # Twice, since a loop can carry a value back to an earlier line.
    for name, value in re.findall(r"(\w+)(?:\+?=| in )(?=([^;\n]*))", text) * 2:
        if find_references(value) or names.intersection(re.findall(_VARIABLE, value)):
            names.add(name)
    return names


def _in_script(script: str) -> Iterator[RiskyWords]:
    rest = re.sub(r"(?m)^\s*#.*|(?<= )\d(?=[<>])", "", script)
    while found := re.search(_SUBSTITUTION, rest):
        # Arithmetic reads a bare name as a variable, and its value as code.
        operands = re.findall(r"STAGE_[\w-]+\.\w+|\w+", found[1] or "")
        inner = found[2] or found[3] or " $".join(["let", *operands])
        yield from _in_script(inner)
        variables = "".join(f"${{{name}}}" for name in re.findall(_VARIABLE, inner))
        rest = f"{rest[: found.start()]}{variables}_{rest[found.end() :]}"
    try:
        commands = shell_commands(re.sub(_HERE_DOCUMENT, r"\2", rest))
    except ValueError:
        commands = []
    if not commands or "$(" in rest:
        # We cannot split this script, so any program that it names may get any value.
        for name in re.findall(r"(?<![\w$.-])\w[\w.]*|\$\(\(", rest):
            if name == "$((" or re.fullmatch(_TAKES_CODE, name):
                yield RiskyWords([_ANY], _CODE, name)
    for words in commands:
        while words and re.fullmatch(_BEFORE_A_PROGRAM, words[0]):
            del words[0]
        # What a redirection names is no argument.
        pairs = zip(["", *words], words, strict=False)
        yield from _in_command([pair[1] for pair in pairs if not any(map(is_operator, pair))])


def _in_command(words: list[str]) -> Iterator[RiskyWords]:
    if not words:
        return
    name, arguments = _name(words[0]), words[1:]
    yield RiskyWords(words[:1], _PROGRAM, words[0])
    if "$" in name:
        yield RiskyWords(_after(r"-[a-z]*[ce]", arguments), _CODE, name)
    elif re.fullmatch(_RUNS_ITS_ARGUMENTS, name):
        yield from _in_wrapper(name, arguments)
    if re.fullmatch(_SHELLS, name) and (index := script_index(words)):
        yield RiskyWords([words[index]], _CODE, name)
    else:
        yield from _in_arguments(name, arguments)


def _in_wrapper(name: str, arguments: list[str]) -> Iterator[RiskyWords]:
    for index, word in enumerate(arguments):
        if word != "." and re.fullmatch(_TAKES_CODE, _name(word)):
            # `xargs -I` puts its input into the code that it runs.
            if name == "xargs" and _after("-[Ii]", arguments[:index]):
                yield RiskyWords([_ANY], _CODE, name)
            yield from _in_command(arguments[index:])
            return
    if name != "find":
        operands = [word for word in arguments if not re.match(r"-|\w+=|\d", word)]
        yield RiskyWords(operands[:1], _PROGRAM, name)


def _in_arguments(name: str, arguments: list[str]) -> Iterator[RiskyWords]:
    option, first = _look_up(_INTERPRETERS, name), 0
    while first < len(arguments) and re.match(r"-.|(eval|run)$", arguments[first]):
        first += 1 + (_INTERPRETER_VALUES if option else _FILTER_VALUES).get(arguments[first], 0)
    operand, code = arguments[first : first + 1], _after(_look_up(_CODE_OPTIONS, name), arguments)
    compares_numbers = name == "[[" and _after("-(eq|ne|[lg][te]|v)", arguments)
    if re.fullmatch(_ALL_IS_CODE, name) or compares_numbers:
        code = arguments
    elif re.fullmatch(_FIRST_OPERAND_IS_CODE, name):
        code = code or operand
    elif option and not {"--version", "-V"} & {*arguments}:
        # What follows the script's file is that script's own.
        code = _after(option, arguments[: first + 1])
        if not code:
            yield RiskyWords(arguments[: first + 1], _PROGRAM, name)
            if operand in ([], ["-"], ["/dev/stdin"]) or "-s" in arguments[:first]:
                # The code comes by a pipe or a here-document.
                code = [_ANY]
    yield RiskyWords(code, _CODE, name)
    if re.fullmatch(_HAS_RISKY_OPTIONS, name):
        for before, word in zip(["", *arguments], arguments, strict=False):
            if word in ("--", "--end-of-options"):
                break
            if word.startswith("$") and before not in ("-m", "--message", "--grep", "-name"):
                yield RiskyWords([word], _OPTION, name)


def _after(option: str, arguments: list[str]) -> list[str]:
    """Return the values of an option, whether they follow it or are joined to it."""
    found = []
    for index, word in enumerate(arguments):
        if option and re.fullmatch(option, word):
            found += [value for value in arguments[index + 1 : index + 3] if value != "--"][:1]
        elif option and word.startswith("-") and re.match(option, word):
            found.append(word)
    return found


def _look_up(table: Mapping[str, str], name: str) -> str:
    return next((option for names, option in table.items() if re.fullmatch(names, name)), "")


def _name(word: str) -> str:
    return os.path.basename(word).removesuffix(".exe")
