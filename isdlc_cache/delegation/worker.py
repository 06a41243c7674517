"""One run of the client as a delegate: its own home, its own key, and few tools."""

import json
import tempfile

from isdlc_cache.clients.claude import running
from isdlc_cache.clients.claude.running import Answer
from isdlc_cache.delegation.endpoint import Endpoint
from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import secret_files

_INSTRUCTIONS = {
    "brainstorm": "Brainstorm the task below. Look at the project as needed, then propose a scope,"
    " two or three approaches with their trade-offs, the main risks and the first tasks.",
    "research": "Research the question below in this project. Answer with findings, each with the"
    " file that shows it, and say what you could not establish.",
    "implement": "Implement the task below in this folder, which is your own git worktree. Follow"
    " CLAUDE.md if there is one, change only what the task needs, and do not commit. End with a"
    " summary of the change and of what you did not check.",
}
_READING = ["Read", "Glob", "Grep"]


def ask(endpoint: Endpoint, kind: str, task: str, folder: str, timeout: float) -> Answer:
    tools, allowed, mode = list(_READING), [], "default"
    if kind == "implement":
        allowed, mode = endpoint.allowed_tools, "acceptEdits"
        tools += ["Edit", "Write", *(rule.partition("(")[0] for rule in allowed)]
    permissions = {"allow": allowed, "deny": [f"Read(**/{name})" for name in secret_files.NAMES]}
    options = [
        *("--model", endpoint.model),
        *("--tools", ",".join(dict.fromkeys(tools))),
        *("--permission-mode", mode),
        *("--settings", json.dumps({"permissions": permissions})),
        # The repository's settings could redirect the key, and its hooks and servers read it.
        *("--setting-sources", "user", "--strict-mcp-config", "--no-session-persistence"),
    ]
    try:
        with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as home:
            prompt, env = f"{_INSTRUCTIONS[kind]}\n\n{task}", endpoint.environment(home)
            answer = running.ask(prompt, options, cwd=folder, env=env, timeout=timeout)
    except running.AuthenticationError:
        cause = f"{endpoint.url} refused the key"
        raise IsdlcError(cause, remedy=f"Check {endpoint.key_variable}.") from None
    except IsdlcError as error:
        remedy = error.remedy
        if isinstance(error, running.RunError):
            remedy = f"Check your account and model at {endpoint.url}."
        raise type(error)(endpoint.redact(error.cause), remedy=remedy) from None
    return answer._replace(text=endpoint.redact(answer.text))
