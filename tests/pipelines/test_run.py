"""Pipelines of commands, and the refusal of bad ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache import IsdlcError
from isdlc_cache.base import frontmatter
from isdlc_cache.pipelines import definition, runner
from tests.support.machine import processes_in, snapshot, wait_until, write

PATH = ".isdlc/pipelines/p.yaml"
FLOW = """
stages:
  - stage: read
    command: |
      printf '{"word": "%s"}' "$(cat $ARG_file)"
    outputs: [word]
    cache: {enabled: true, file_dependencies: []}
  - stage: shout
    command: '[ -z "$FAIL" ] && echo "$STAGE_read.word!"'
    write: out/result.md
    cache: {file_dependencies: []}
"""


def statuses(machine, *flags, **options):
    report = machine.report("run", "p", "--arg", "file=in.txt", *flags, **options)
    return [stage["status"] for stage in report["stages"]]


def test_outputs_flow_and_a_failed_run_keeps_finished_stages(machine, project):
    write(project / PATH, FLOW)
    write(project / "in.txt", "hi")
    said = machine.isdlc("run", "p", "--arg", "file=in.txt", env={"FAIL": "1"}, status=1).stderr
    assert f"{PATH}: stage 'shout': the command failed with exit code 1" in said
    assert statuses(machine) == ["hit", "miss"]
    assert (project / "out/result.md").read_text() == "hi!\n"
    assert statuses(machine, "--force") == ["miss", "miss"]

    write(project / "in.txt", "ho")
    before = snapshot(project)
    assert statuses(machine, "--dry-run") == ["miss", "unknown"]
    assert snapshot(project) == before
    write(project / "sub/in.txt", "deep")
    assert statuses(machine, cwd=project / "sub") == ["miss", "miss"]
    assert (project / "out/result.md").read_text() == "deep!\n"
    assert [p.read_text() for p in project.glob(".ai/backups/out/result.*.md")] == ["hi!\n"]


@pytest.mark.parametrize(
    "command", ['printf %s "$ARG_x"', "[printf, '%s', $ARG_x]", "[sh, -c, 'printf %s \"$ARG_x\"']"]
)
def test_an_argument_stays_text(machine, project, command):
    write(project / PATH, f"- stage: s\n  command: {command}")
    text = "\"'; touch a; $(touch b) `touch c` $ARG_x * 🎉"
    assert machine.isdlc("run", "p", "--arg", f"x={text}").stdout == f"{text}\n"
    assert set(snapshot(project)) == {PATH}


def test_a_shells_own_forms_of_an_argument_work_and_count(machine, project):
    write(
        project / PATH,
        '- stage: s\n  command: cat "d/${ARG_n%.x}.md"\n  cache: {file_dependencies: []}',
    )
    for name in "ab":
        write(project / f"d/{name}.md", name)
        assert machine.isdlc("run", "p", "--arg", f"n={name}.x").stdout == f"{name}\n"


@pytest.mark.parametrize(
    ("cache", "expected"),
    [
        ("true", ["uncached"] * 3),
        ("{file_dependencies: []}", ["miss", "hit", "hit"]),
        ("{file_dependencies: [later.md]}", ["miss", "hit", "miss"]),
    ],
)
def test_a_command_is_cached_by_what_it_declares(machine, project, cache, expected):
    write(project / PATH, f"- stage: s\n  command: echo $ARG_file >&2\n  cache: {cache}")
    found = statuses(machine) + statuses(machine, "--dry-run")
    assert "in.txt" in machine.isdlc("run", "p", "--arg", "file=in.txt").stderr
    write(project / "later.md", "")
    assert found + statuses(machine) == expected


def test_an_ascii_locale_loses_no_accent(machine, project):
    write(project / PATH, "- {stage: s, command: [echo, café, $ARG_x]}")
    env = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert machine.isdlc("run", "p", "--arg", "x=ü", env=env).stdout == "café ü\n"


def test_cache_key_inputs_narrow_the_key(machine, project):
    stage = "- stage: s\n  command: cat\n  inputs: {a: $ARG_a, b: $ARG_b, c: no}\n"
    write(project / PATH, stage + "  cache: {cache_key_inputs: [a], file_dependencies: []}")
    outputs = [
        machine.isdlc("run", "p", "--arg", f"a={a}", "--arg", f"b={b}").stdout
        for a, b in ("11", "12", "22")
    ]
    assert outputs == [f'{{"a": "{n}", "b": "{n}", "c": "no"}}\n' for n in "112"]


def test_a_timeout_ends_the_whole_command(machine, project):
    write(project / PATH, "- stage: s\n  command: sleep 60 & wait\n  timeout_seconds: 1")
    assert "stopped after 1 seconds" in machine.isdlc("run", "p", status=1).stderr
    wait_until(lambda: not processes_in(project), seconds=10)


# Each bad line, with the name that its error must show.
BAD = {
    "cache: {ttl_ms: 1h}": "cache.ttl_ms",
    "cache: {ttl_ms: -1}": "ttl_ms",
    "cache: {enabled: maybe}": "cache.enabled",
    "cache: {file_dependency: x}": "file_dependencies",
    "cache: {cache_key_inputs: [x]}": "cache_key_inputs",
    "prompt: Both": "prompt",
    "inputs: {a: $STAGE_first.nope}": "STAGE_first.output",
    "inputs: [a]": "inputs",
    "write: $STAGE_first.output": "$ARG_",
    "write: ../out.md": "../out.md",
    "write: {nope: a.md}": "nope",
    "requires: [.isdlc]": "requires",
    "requires: [spec.md]": "spec.md",
}


@pytest.mark.parametrize("line", BAD)
def test_a_bad_stage_is_refused_before_any_runs(machine, project, line):
    first = "- stage: first\n  command: echo >ran\n"
    write(project / PATH, f"{first}- stage: second\n  command: ls\n  {line}")
    said = machine.isdlc("run", "p", status=1).stderr
    assert said.startswith(f"isdlc: {PATH}: stage 'second': ")
    assert BAD[line] in said
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "stages"),
        ("stages:\n\t- stage: a", "line 2"),
        ("- stage: a\n  stage: b", "repeated"),
        ("- {stage: a, prompt: context.load-prb}", "context.load-prd"),
        ("[{stage: a, command: x}, {stage: a, command: x}]", "stage 'a'"),
        ("version: 2\nstages: []", "version"),
        ("```yaml\n- stage: a\n```", "fence"),
        ("args:\n  a:\xa0b\nstages: [{stage: a, command: x}]", "no-break space"),
        ("&loop [*loop]", "line 1"),
        ("[" * 99_999, "100"),
        ("".join(f"- &a{n + 1} [{f'*a{n},' * 9 if n else 'x'}]\n" for n in range(30)), "20,000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_explained(project, text, cause):
    with pytest.raises(IsdlcError) as caught:
        definition.load(str(project), write(project / PATH, text))
    assert cause in str(caught.value)


def test_unknown_and_missing_names_are_explained(machine, project):
    write(project / PATH, FLOW)
    assert "--arg file=VALUE" in machine.isdlc("run", "p", status=1).stderr
    assert "Did you mean 'file'" in machine.isdlc("run", "p", "--arg", "fil=x", status=1).stderr
    assert "Did you mean 'create-prd'" in machine.isdlc("run", "create-pdr", status=1).stderr


@given(st.text(alphabet="ab:-[]{}&*!|>'\"#\n\t ?,<%", max_size=40))
def test_any_text_is_parsed_or_refused_clearly(text):
    try:
        assert isinstance(frontmatter.parse_yaml(text, "p"), (str, list, dict, type(None)))
    except IsdlcError as error:
        refusal = str(error)
    else:
        refusal = "p: "
    assert refusal.startswith("p: ")


@given(st.text(), st.sampled_from(["{}", "```json\n{}\n```", 'See {"x": 1}: {} Done.']))
def test_an_answer_is_found_whatever_surrounds_it(value, frame):
    answer = definition.as_text({"a": [value], "b": 0})
    assert runner.parse_outputs(frame.replace("{}", answer), ["a"]) == {"a": [value]}


@pytest.mark.parametrize("link", [".ai", ".ai/backups", ".ai/backups/out"])
def test_no_backup_goes_through_a_link(machine, project, link):
    write(project / PATH, "- {stage: s, command: echo new, write: out/a.md}")
    document = write(project / "out/a.md", "old")
    (outside := machine.home / "outside").mkdir()
    (project / link).parent.mkdir(parents=True, exist_ok=True)
    (project / link).symlink_to(outside)
    assert "is a link" in machine.isdlc("run", "p", status=1).stderr
    assert document.read_text() == "old"
    assert list(outside.iterdir()) == []


def test_a_miss_tells_the_pipelines_own_output_from_an_edit(machine, project):
    cache = {"file_dependencies": ["a.md"]}
    write(project / PATH, [{"stage": "s", "command": "echo new", "cache": cache, "write": "a.md"}])
    write(project / "a.md", "old")
    machine.isdlc("run", "p")
    own = machine.report("run", "p", "--dry-run")["stages"][0]["reason"]
    write(project / "a.md", "edited")
    edited = machine.report("run", "p", "--dry-run")["stages"][0]["reason"]
    assert edited.endswith("a.md changed")
    assert own.startswith(f"{edited} (")
