"""The manual is true: its tutorial runs as printed, and its links lead somewhere."""

import re
import sys

import pytest

from tests.support.machine import ISDLC
from tests.support.releases import ROOT

MARK = "--- next command ---"


def tutorial_steps():
    """Yield each script of the tutorial with the output that it shows, or None if it shows none."""
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for kind, block in re.findall(r"(?ms)^```(sh|console)\n(.*?)^```$", page):
        if kind == "sh":
            yield block, None
        else:
            for step in re.split(r"(?m)^\$ ", block)[1:]:
                yield step.partition("\n")[::2]


def test_the_tutorial_prints_what_it_shows(machine, fake_api):
    (machine.bin / "isdlc").symlink_to(ISDLC)
    (machine.bin / "python3").symlink_to(sys.executable)
    steps = list(tutorial_steps())
    script = "exec 2>&1\n" + "".join(f"{command}\necho '{MARK}'\n" for command, _ in steps)
    printed = machine.run("sh", "-c", script, env={"COLUMNS": "100"}).stdout.split(f"{MARK}\n")
    assert len(steps) > 15
    for (command, shown), real in zip(steps, printed[:-1], strict=True):
        if shown is None:
            assert "isdlc:" not in real, command
        else:
            pattern = ".*".join(re.escape(piece) for piece in re.split(r"(?m)^…\n|…", shown))
            assert re.fullmatch(pattern, real, re.DOTALL), f"{command}\n{real}"


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_every_link_leads_to_a_file_and_a_heading(page):
    prose = re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target
