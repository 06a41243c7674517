import shlex

import click
import pytest

from isdlc_cache.cli import parsing


def commands(command, path):
    yield command, path
    for name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from commands(child, [*path, name])


def test_every_command_has_an_example_that_parses():
    for name in parsing.COMMANDS:
        for command, path in commands(parsing.load(name), [name]):
            words = shlex.split(command.example)
            while isinstance(command, click.Group) and words:
                command = command.commands[words.pop(0)]
            assert not command.make_context("", words, obj=parsing.Invocation([])).args, path


@pytest.mark.parametrize("line", ["nope", "cache", "cache status --che", "workflow -- approve"])
def test_wrong_usage_exits_two(machine, line):
    assert machine.isdlc(*line.split(), status=2).stderr
