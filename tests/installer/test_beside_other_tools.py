"""The install fits in with what other tools and the machine already have."""

from tests.support import hooks
from tests.support.machine import AGENT, ISDLC, write
from tests.support.projects import markdown


def test_update_moves_a_block_that_took_the_descriptions_place(machine, installed):
    block = "<!-- isdlc:begin (`isdlc update` rewrites this block) -->\nx\n<!-- isdlc:end -->\n\n"
    command = write(installed / ".claude/commands/isdlc.md", f"{block}# Title\nSteps.\n")
    described = write(command.with_name("discover.md"), markdown("# Title", description="d"))
    machine.isdlc("update")
    assert command.read_text().startswith("# Title\n<!-- isdlc:begin")
    assert "---\n<!-- isdlc:begin" in described.read_text()


def test_doctor_names_what_cannot_be_served_from_a_subfolder(machine, mini):
    machine.install("--client", "claude", "--client", "gemini")
    findings = machine.report("doctor", status=None, cwd=mini / "docs")["findings"]
    outside_git, gemini = (finding for finding in findings if finding["check"] == "subfolders")
    assert "git init" in outside_git["remedy"]
    assert str(mini) in gemini["remedy"]


def test_the_user_and_the_model_are_told_when_the_programs_are_not_on_path(machine):
    machine.install("--client", "gemini", "--no-starter")
    (machine.bin / AGENT.name).unlink()
    findings = machine.report("doctor", status=None)["findings"]
    assert "commands" in [finding["check"] for finding in findings]
    assert str(ISDLC.parent) in hooks.fire_other(machine, "gemini", "BeforeAgent")
