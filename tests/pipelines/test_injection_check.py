"""A pipeline's values are never run as code: they stay text, or the stage is refused."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache import IsdlcError
from isdlc_cache.pipelines import injection_check
from tests.support.machine import write

PATH = ".isdlc/pipelines/p.yaml"
TEXT = "$(touch f)"


def words(command):
    return ["sh", "-c", command] if isinstance(command, str) else command


@pytest.mark.parametrize(
    "shell",
    [
        "sh -c --",
        "bash -co pipefail",
        "env A=1 bash --norc -O extglob -c -",
    ],
)
def test_a_shells_script_is_found_behind_any_options(machine, project, shell):
    write(project / PATH, [{"stage": "s", "command": [*shell.split(), 'printf %s "$ARG_x"']}])
    assert machine.isdlc("run", "p", "--arg", f"x={TEXT}").stdout == f"{TEXT}\n"
    assert not (project / "f").exists()


@pytest.mark.parametrize(
    "command",
    [
        ["python3", "-c", "print('$ARG_x')"],
        ["uv", "run", "python", "-Ic", "print('$ARG_x')"],
        ["node", "--eval=console.log('$ARG_x')"],
        ["perl", "-lne", "print '$ARG_x'"],
        ["awk", "-F", ",", "/$ARG_x/", "a.csv"],
        ["sed", "-n", "s/a/$ARG_x/p"],
        ["fish", "-c", "echo $ARG_x"],
        ["env", "-S", "echo $ARG_x"],
        ["ssh", "host", "echo", "$ARG_x"],
        ["$ARG_shell", "-c", "echo $ARG_x"],
        ["sh", "-c", 'eval "$1"', "sh", "$ARG_x"],
        ["find", ".", "-exec", "sh", "-c", 'eval "$ARG_x"', ";"],
        "$ARG_x",
        'eval "echo $ARG_x"',
        'copy=$ARG_x; eval "$copy"',
        'run() { eval "$1"; }; run "$ARG_x"',
        'sh -c "echo $ARG_x"',
        "sh -c 'eval \"$ARG_x\"'",
        'echo "$(python -c "print($ARG_x)")"',
        'echo "echo $ARG_x" | sh',
        "python - <<END\nprint('$ARG_x')\nEND",
        "echo \"$ARG_x\" | xargs -I{} sh -c 'echo {}'",
        "echo $(( ${ARG_x} + 1 ))",
        '[[ "$ARG_x" -eq 1 ]]',
        'for word in $ARG_x; do eval "$word"; done',
        'echo "$ARG_x" | while read -r line; do eval "$line"; done',
        'echo "$ARG_x" | python 2>&1',
        'perl -I lib -e "print $ARG_x"',
        'jq -r ".$ARG_x"',
        'A=1 sudo bash -eo pipefail -c "$ARG_x"',
        'trap "echo $ARG_x" EXIT',
    ],
    ids=json.dumps,
)
def test_only_a_plain_word_may_stand_in_code(command):
    injection_check.check(words(command), {"ARG_x": "v1.2"})
    with pytest.raises(IsdlcError, match="ARG_x"):
        injection_check.check(words(command), {"ARG_x": TEXT})


@pytest.mark.parametrize(
    "command",
    [
        ["python", "-c", "import sys; print(sys.argv[1])", "$ARG_x"],
        ["python", "-u", "tool.py", "-c", "$ARG_x"],
        ["awk", "-v", "x=$ARG_x", "{ print x }"],
        ["jq", "--arg", "x", "$ARG_x", ".[$x]"],
        ["sh", "-c", 'echo "$1"', "sh", "$ARG_x"],
        ["grep", "-e", "$ARG_x", "a.txt"],
        'eval "$(ssh-agent)"; echo "$ARG_x" | python tool.py',
        'bin=$HOME/bin; "$bin/tool" "$ARG_x"',
        "awk -v x=\"$ARG_x\" '{ print $1, x }' a.csv",
        'for f in *.py; do python "$f" "$ARG_x" >"$ARG_x"; done',
        "# It's a note.\ncat <<END\n$ARG_x\nEND\npython --version",
        'git commit -m "$ARG_x"',
        'git log --format=%s "$ARG_x..HEAD"',
    ],
    ids=json.dumps,
)
def test_any_text_may_stand_as_data(command):
    assert injection_check.check(words(command), {"ARG_x": TEXT}) is None


def test_a_value_cannot_become_an_option_that_runs_code():
    injection_check.check(["git", "log", "--", "$ARG_x"], {"ARG_x": "--output=f"})
    with pytest.raises(IsdlcError, match="would be read as an option"):
        injection_check.check(["git", "log", "$ARG_x"], {"ARG_x": "--output=f"})
    with pytest.raises(IsdlcError, match="would be read as an option"):
        injection_check.check(words("git log $ARG_x"), {"ARG_x": "main --output=f"})


def test_an_earlier_answer_cannot_choose_the_program(machine, project):
    second = {"stage": "b", "command": ["$STAGE_a.output", "f"]}
    write(project / PATH, [{"stage": "a", "command": "echo mkdir"}, second])
    assert "would be run as a command" in machine.isdlc("run", "p", status=1).stderr
    assert not (project / "f").exists()


@given(st.text(alphabet="ab '\"`$(){}<>|&;#=\\\n", max_size=30))
def test_whatever_follows_does_not_hide_a_value_in_code(rest):
    with pytest.raises(IsdlcError):
        injection_check.check(words(f'eval "$ARG_x"\n{rest}'), {"ARG_x": TEXT})
