"""A script prints the same with the cache as without it."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isdlc_cache import config
from isdlc_cache.stages import commands, shell, streaming
from isdlc_cache.stages.caching import Call
from isdlc_cache.stages.keys import Stage
from isdlc_cache.stages.store import Store
from tests.support.machine import write

SPELLINGS = {
    "a.txt": ["a.txt", "./a.txt", "a.t'x't", "a.tx?", '"$PWD/a.txt"', '"$1"', "$NAME", "${NAME}"],
    "b c.txt": ["'b c.txt'", '"b c.txt"', r"b\ c.txt", "b*"],
    "d/e.txt": ["d/e.txt", "d/*.txt", "d/../d/e.txt", "d/\\\ne.txt"],
    "f>#.txt": ["'f>#.txt'", r"f\>#.txt"],
}
READERS = [
    "cat {}",
    "cat <{}",
    "awk '$1>0' {} | sed 's/x/y/'",
    "grep -v '>' {}",
    'grep -v ">" {} 2>/dev/null',
    'echo "got $(cat {})"',
    "echo `cat {}`",
    "(cat {})",
    "{{ cat {}; }} 2>&1",
    "if [ -f {0} ]; then cat {0}; fi",
    'for each in {}; do cat "$each"; done',
    "# it's a comment >\ncat {}",
    "cat <<END\nit's > here\nEND\ncat {}",
    "echo a#b; cat {}",
    "cat {} | wc -c",
]
OTHERS = ["(cd d && cat e.txt)", 'x=e; cat "d/$x.txt"', "echo $WORD", "echo d/*", "test -d d/new"]
COMPUTED = ['cat "$(echo a).txt"', "cat ${NAME%.txt}.txt", 'echo a.txt | { read n; cat "$n"; }']

pytestmark = pytest.mark.posix


@pytest.fixture(autouse=True)
def _repository(machine):
    machine.use_shell()
    machine.git("init")
    machine.use_tool("awk")


def cached(project, command, dependencies=()):
    """Return the output and the messages about it."""
    store, said, chunks = Store(str(project), config.load(None)), [], []
    stage = Stage("s", str(project), {}, {}, dependencies)
    stage = commands.identify(stage, command, os.environ, "--dep")
    call = Call(store, stage, commands.OUTPUTS, said.append)
    result, lookup = call.run(lambda: streaming.run(command, str(project), b"", chunks.append, 999))
    if lookup.entry:
        chunks = commands.replay(result)
    return b"".join(chunks), said


@st.composite
def pieces(draw):
    spellings = SPELLINGS[draw(st.sampled_from(list(SPELLINGS)))]
    reader = draw(st.sampled_from(READERS))
    return reader.format(draw(st.sampled_from(spellings)))


@settings(max_examples=25)
@given(
    st.lists(pieces() | st.sampled_from(OTHERS + COMPUTED), min_size=1, max_size=3),
    st.sampled_from(["; ", "\n", " ; true && "]),
    st.sampled_from([["sh", "-c"], ["bash", "-ec", "--"], ["bash", "-o", "nounset", "-c"]]),
    st.permutations([*SPELLINGS, "d/new/x", "WORD"]),
)
def test_a_generated_script_prints_the_same_with_the_cache(project, parts, joint, start, edits):
    for path in set(project.iterdir()) - {project / ".git"}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name in SPELLINGS:
        write(project / name, "1\n")
    os.environ.update(NAME="a.txt", WORD="old")
    command = [*start, f"set +e; {joint.join(parts)}; true", "sh", "a.txt"]
    cached(project, command)
    for edit in edits:
        if edit == "WORD":
            os.environ["WORD"] = "new"
        else:
            write(project / edit, "22\n")
        assert cached(project, command)[0] == subprocess.run(command, capture_output=True).stdout
    assert not any(line.startswith("miss") for line in cached(project, command)[1])


@pytest.mark.parametrize(
    "script",
    [
        "awk '$1>5' data.txt | sed 's/x/y/'",
        "cat {data,other}.txt",
        "sh -c 'cat data.txt'",
        'name=data; name2=$name.txt; cat "$name2"',
        "echo 7 | sed 'r data.txt'",
        "echo 7 | grep -fdata.txt",
        'echo "$(cat "$(echo data.txt)")"',
    ],
)
def test_editing_a_file_that_a_script_names_is_a_miss(project, script):
    command = ["bash", "-c", f"{script}; true"]
    write(project / "data.txt", "7\n")
    cached(project, command, ["other"])
    write(project / "data.txt", "8\n")
    assert cached(project, command, ["other"])[1][0] == "miss: data.txt changed"


@pytest.mark.parametrize(
    "command",
    [
        ["ls"],
        ["grep", "-rq", "x", "."],
        ["sh", "script.sh"],
        ["sh", "-c", ". ./script.sh"],
        ["sh", "-c", 'eval "echo x"'],
        ["sh", "-c", "cat $(cat list)"],
        ["sh", "-c", "echo $( (cat list) )"],
        ["bash", "-c", "for n in {1..2000}; do test -f $n; done; true"],
        ["awk", 'BEGIN { getline < "list" }'],
    ],
    ids=" ".join,
)
def test_what_cannot_be_known_depends_on_every_file(project, command):
    write(project / "script.sh", "echo x")
    write(project / "list", "script.sh")
    assert [cached(project, command)[1] for _ in range(2)] == [["miss: new"], []]
    write(project / "unnamed", "")
    assert cached(project, command)[1] == ["miss: unnamed was added"]


def test_a_text_tool_depends_only_on_the_files_that_it_names(project):
    cached(project, ["wc", "-l", str(write(project / "list", "a"))])
    write(project / "unnamed", "")
    assert cached(project, ["wc", "-l", str(project / "list")])[1] == []


def test_computed_names_beside_a_dependency_are_pointed_out_on_every_run(project):
    write(project / "list", "list")
    for _ in range(2):
        said = cached(project, ["sh", "-c", "cat $(cat list)"], ["list"])[1]
        assert "a hit may be stale unless --dep covers them" in said[-1]


def test_upgrading_a_program_that_a_script_starts_is_a_miss(machine, project):
    for version in (b"1", b"22"):
        write(machine.bin / "tool", b"#!/bin/sh\nprintf " + version).chmod(0o755)
        assert cached(project, ["sh", "-c", "tool | cat"])[0] == version


@given(st.text(alphabet="ab$(){}`'\"\\<>|&;#=* \n", max_size=30))
def test_any_script_is_parsed_or_declined(script):
    try:
        parsed = shell.parse(script)
    except ValueError:
        parsed = []
    assert all(word.source for command in parsed for word in command.words)
