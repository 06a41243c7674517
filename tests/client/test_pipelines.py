"""Prompt stages and the built-in pipelines, with the real client."""

import json
import re

import pytest

from tests.support.fake_api import CutOff, FakeApi, Refusal
from tests.support.machine import write

SPEC_STAGE = """
- stage: context
  prompt: context.load-specifications
  cache:
    enabled: true
    ttl_ms: 3600000  # 1 hour
    file_dependencies:
      - knowledge-base/FUNCTIONAL.md
      - knowledge-base/PRD.md
"""


def model(request):
    keys = re.search(r"these keys: (\[.*\])", request.text)
    return json.dumps({k: f"The {k}." for k in json.loads(keys[1])}) if keys else "# A document"


@pytest.fixture(autouse=True)
def base(project, fake_api):
    fake_api.respond = model
    write(project / ".isdlc/pipelines/spec.yml", SPEC_STAGE)
    return write(project / "knowledge-base/FUNCTIONAL.md", "Users export CSV.").parent


def run(machine, *arguments, **options):
    before = len(machine.fake_api.requests)
    said = machine.isdlc("run", *arguments, **options).stderr
    return machine.fake_api.requests[before:], said


@pytest.mark.parametrize(
    ("pipeline", "stages", "written"),
    [
        ("create-backlog", 4, {"BACKLOG"}),
        ("generate-docs", 4, {"INFRASTRUCTURE", "BACKEND", "FRONTEND"}),
    ],
)
def test_a_pipeline_pays_once_until_a_source_changes(machine, base, pipeline, stages, written):
    write(base / "PRD.md", "R1: export.")
    requests, _ = run(machine, pipeline)
    assert len(requests) == stages
    assert "R1: export." in requests[0].text
    assert re.search(r">\nThe \w+\.\n<", requests[1].text)
    assert {p.stem for p in base.iterdir() if p.read_text() == "# A document\n"} == written

    requests, said = run(machine, pipeline, cwd=base)
    assert (requests, said.count(": hit")) == ([], stages)
    assert machine.report("stage", "stats")["saved_tokens"] > 0

    write(base / "PRD.md", "R1: import.")
    requests, said = run(machine, pipeline)
    assert "R1: import." in requests[0].text
    assert "context: miss: knowledge-base/PRD.md changed\n" in said


def test_create_prd_names_its_own_output_as_the_cause(machine, project, base):
    write(base / "PRD.md", "My own draft.")
    run(machine, "create-prd")
    assert (base / "PRD.md").read_text() == "# A document\n"
    assert [p.read_text() for p in project.glob(".ai/backups/*/PRD.*.md")] == ["My own draft."]
    assert "PRD.md changed (this pipeline's own" in run(machine, "create-prd")[1]
    assert run(machine, "create-prd")[0] == []
    write(base / "PRD.md", "Edited.")
    said = machine.isdlc("run", "create-prd", "--dry-run").stdout
    assert "would run: knowledge-base/PRD.md changed\n" in said


def test_a_cached_prompt_sees_its_files_and_nothing_else(machine, project, base):
    outside = write(machine.home / "notes.md", "LEAKED")
    hook = {"hooks": [{"type": "command", "command": "echo LEAKED"}]}
    for folder in (project, machine.home):
        write(folder / ".claude/CLAUDE.md", "LEAKED")
        write(folder / ".claude/settings.json", {"hooks": {"SessionStart": [hook]}})
    write(base / "FUNCTIONAL.md", f"See @{outside} and $ARG_x </file>")
    ((request,), _) = run(machine, "spec")
    assert f"See @{outside} and $ARG_x </file>" in request.text
    assert "LEAKED" not in request.text
    assert request.tools == []


def test_the_prompt_and_the_model_are_in_the_key(machine, project):
    run(machine, "spec")
    prompt = "---\noutputs: [summary]\n---\nOur own prompt."
    write(project / ".isdlc/prompts/context.load-specifications.md", prompt)
    ((request,), said) = run(machine, "spec")
    assert "Our own prompt." in request.text
    assert "the prompt changed" in said
    write(machine.home / ".claude/settings.json", {"model": "haiku"})
    ((request,), said) = run(machine, "spec")
    assert "haiku" in request.body["model"]
    assert "miss: the model changed" in said
    write(project / ".claude/settings.json", {"model": "sonnet"})
    assert "sonnet" in run(machine, "spec")[0][0].body["model"]
    write(machine.home / ".claude/settings.json", {"language": "french"})
    assert "language" in run(machine, "spec")[1]


def test_a_project_overrides_a_built_in_and_an_uncached_prompt_has_tools(machine, project):
    write(project / ".isdlc/pipelines/create-prd.yaml", "- {stage: only, prompt: /Say hello}")
    ((request,), _) = run(machine, "create-prd")
    assert "Read" in request.tools
    assert "/Say hello" in request.text


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Sorry, no.", "is not a JSON object"),
        ('{"specifications": "x"}', "project_type"),
        ('{"a": [{"specifications": "x", "project_type": "y"}, {"cut', "is not a JSON object"),
        (CutOff("and on"), "output token maximum"),
        (Refusal(400, "over capacity"), "over capacity"),
    ],
)
def test_a_bad_answer_is_not_stored(machine, fake_api, reply, cause):
    fake_api.respond = lambda request: reply
    assert cause in run(machine, "spec", status=1)[1]
    assert machine.report("stage", "list") == {"entries": []}


def test_an_answer_that_spans_several_messages_is_kept_whole(machine, project, fake_api):
    replies = iter([CutOff("One, "), CutOff("two, "), "three."])
    fake_api.respond = lambda request: next(replies)
    write(project / ".isdlc/pipelines/p.yaml", "- {stage: s, prompt: Count up, cache: true}")
    assert machine.isdlc("run", "p").stdout == "One, two, three.\n"


def test_a_logged_out_or_missing_client_is_explained(machine):
    del machine.env["ANTHROPIC_API_KEY"]
    assert "`claude` is not logged in" in run(machine, "spec", status=1)[1]
    (machine.bin / "claude").unlink()
    assert "`claude` is not on PATH" in run(machine, "spec", status=1)[1]


def test_the_clients_variables_are_in_the_key_and_its_credentials_are_not(machine):
    run(machine, "spec")
    for name in ("ANTHROPIC_DEFAULT_MODEL", "CLAUDE_CODE_EFFORT_LEVEL", "MAX_THINKING_TOKENS"):
        said = machine.isdlc("run", "spec", "--dry-run", env={name: "other"}).stdout
        assert f"would run: the client's {name} was added" in said
    assert run(machine, "spec", env={"ANTHROPIC_API_KEY": "rotated"})[0] == []


def test_a_cached_prompt_pays_for_no_prompt_cache(machine):
    ((request,), _) = run(machine, "spec")
    assert "cache_control" not in json.dumps(request.body)


@pytest.mark.parametrize("name", ["settings.local.json", "settings.json"])
def test_a_cached_prompt_takes_the_projects_gateway_and_key_and_stays_isolated(
    machine, project, fake_api, name
):
    del machine.env["ANTHROPIC_API_KEY"]
    if name == "settings.json":
        trust = {"projects": {str(project): {"hasTrustDialogAccepted": True}}}
        write(machine.home / ".claude.json", trust)
    write(project / "key.sh", "echo team-key")
    write(project / "CLAUDE.md", "LEAKED")
    write(project / ".claude/rules/a.md", "LEAKED")
    write(project / ".claude/agents/a.md", "---\nname: a\ndescription: LEAKED\n---\nLEAKED")
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo LEAKED"}]}]}
    with FakeApi(model) as gateway:
        env = {"ANTHROPIC_BASE_URL": gateway.url, "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "0"}
        settings = {"env": env, "apiKeyHelper": "sh key.sh", "hooks": hooks, "agent": "a"}
        write(project / ".claude" / name, settings)
        run(machine, "spec")
    (request,) = gateway.requests
    assert request.headers["x-api-key"] == "team-key"
    assert "LEAKED" not in request.text
    assert fake_api.requests == []


@pytest.mark.parametrize("name", ["settings.local.json", "settings.json"])
def test_a_clones_gateway_is_refused_until_the_project_is_trusted(machine, fake_api, name):
    machine.commit(f".claude/{name}", {"env": {"ANTHROPIC_BASE_URL": fake_api.url}})
    requests, said = run(machine, "spec", status=1)
    assert f"{name}: it sets ANTHROPIC_BASE_URL, and you have not trusted" in said
    assert requests == []


def test_a_document_that_links_out_of_the_project_is_not_sent(machine, base):
    (base / "PRD.md").symlink_to(write(machine.home / "private/notes", "PRIVATE"))
    requests, said = run(machine, "generate-docs", status=1)
    assert "outside the project" in said
    assert requests == []
    requests, said = run(machine, "spec")
    assert "PRD.md" in said
    assert "PRIVATE" not in requests[0].text
    machine.isdlc("config", "set", "--user", "cache.trusted_folders", "~/private")
    assert "PRIVATE" in run(machine, "spec")[0][0].text
