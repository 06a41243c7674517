"""The probe, with the real Claude Code. `doctor --live` tests it with the other clients."""

from isdlc_cache.clients.base import HookCounts, Setup
from isdlc_cache.diagnose import driver, probe


def test_each_recipient_gets_its_own_whole_requests(installed, fake_api):
    counts = HookCounts(0, 0, 0, 0)
    setup = Setup(str(installed), "project", "sh", counts, counts)
    trial = driver.Trial("software-developer", "/isdlc analyze")
    received = probe.run(driver.find("claude"), setup, "", trial)

    first, after_delegating = received.main
    [subagent] = received.subagent
    assert "Read" in first.tools
    assert "Read" in subagent.tools
    assert after_delegating.blocks("tool_result")
    assert "[isdlc brief for software-developer" in subagent.text
    assert "[isdlc brief for software-developer" not in first.text
    assert "<command-name>/isdlc</command-name>" in received.command[0].text
