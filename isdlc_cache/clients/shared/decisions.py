"""The commands that record a person's decision. A model may run them only once they are asked."""

# The subcommands of each command. `config set` is here because it can change a workflow's gates.
DECISIONS = {
    "workflow": ("approve", "skip", "cancel", "switch", "submit"),
    "session": ("close",),
    "config": ("set",),
}


def sandbox_advice(escalation: str) -> str:
    return (
        "The sandbox cannot write to `.git` or take the user's decisions. Run `workflow start`,\n"
        "`approve`, `skip`, `cancel`, `switch` and `submit`, `session close`, `config set` and\n"
        f"git's commits {escalation}, and propose no `prefix_rule`."
    )
