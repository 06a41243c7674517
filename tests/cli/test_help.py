import argparse
import shlex

import pytest

from isdlc_cache.cli import main, parsing


def parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for listed in action._choices_actions:
                yield from parsers(action.choices[listed.dest])


@pytest.mark.parametrize("name", main.COMMANDS)
def test_every_command_has_an_example_that_parses(name):
    top = parsing.new_parser("")
    command = parsing.add_command(parsing.subcommands(top), name, "")
    main.register(name, command)
    for parser in parsers(command):
        example = parser.format_help().partition("example:\n")[2].strip()
        assert example.startswith(parser.prog)
        assert parsing.parse(top, shlex.split(example)[1:], name).handler


def test_wrong_usage_exits_two(machine):
    assert "invalid choice" in machine.isdlc("nope", status=2).stderr
