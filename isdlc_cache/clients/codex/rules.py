"""The rules that make Codex ask before a decision, even if the user has allowed our program.

No rule allows a command. Codex would run it outside the sandbox, and ours run test commands and
git hooks that the model can write.
"""

import json

from isdlc_cache.clients.shared.decisions import DECISIONS
from isdlc_cache.project import launchers

PATH = ".codex/rules/isdlc.rules"

_HEADER = "# Makes Codex ask you before these isdlc commands. `isdlc update` rewrites this file.\n"


def render(runtime: str) -> bytes:
    scripts = [launchers.script(runtime), launchers.script(runtime, "codex")]
    programs: list[list[object]] = [
        # Codex matches a path to a program by its last part.
        [["isdlc", "isdlc-cache"]],
        [["python", "python3"], "-m", "isdlc_cache"],
        [runtime, scripts, "cli"],
    ]
    lines = [_HEADER]
    for program in programs:
        # A rule matches only a prefix, so it cannot see what follows `-C DIR`.
        patterns = [[*program, "-C"]]
        for command, subcommands in DECISIONS.items():
            patterns.append([*program, command, [*subcommands, "-C"]])
        lines += [f'prefix_rule(pattern={json.dumps(p)}, decision="prompt")\n' for p in patterns]
    return "".join(lines).encode()
