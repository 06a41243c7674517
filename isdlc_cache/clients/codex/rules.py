"""The rules that make Codex ask before a decision, even if the user has allowed our program.

No rule allows a command. Codex would run it outside the sandbox, and ours run test commands and
git hooks that the model can write.
"""

import json

from isdlc_cache.project import launchers, program

PATH = ".codex/rules/isdlc.rules"

_HEADER = "# Makes Codex ask you before these isdlc commands. `isdlc update` rewrites this file.\n"


def render(runtime: str) -> bytes:
    scripts = [launchers.script(runtime), launchers.script(runtime, "codex")]
    spellings: list[list[object]] = [
        # Codex matches a path to a program by its last part.
        [["isdlc", program.PERSON]],
        [["python", "python3"], "-m", "isdlc_cache"],
        [runtime, scripts, "cli"],
    ]
    lines = [_HEADER]
    for spelling in spellings:
        # A rule matches only a prefix, so it cannot see what follows `-C DIR`.
        patterns = [[*spelling, "-C"]]
        for command, words in program.DECISIONS.items():
            patterns.append([*spelling, command, [*words, "-C"]])
        lines += [f'prefix_rule(pattern={json.dumps(p)}, decision="prompt")\n' for p in patterns]
    return "".join(lines).encode()


def sandbox_advice(escalation: str) -> str:
    return (
        "The sandbox cannot write to `.git` or take the user's decisions. Run `workflow start`,\n"
        f"git's commits and every `{program.PERSON}` command\n{escalation}, and propose no"
        " `prefix_rule`."
    )
