"""The commands that record a person's decision. A model may run them only once they are asked."""

# The subcommands of each command. `config set` is here because it can change a workflow's gates.
DECISIONS = {
    "workflow": ("approve", "skip", "cancel", "switch"),
    "session": ("close",),
    "config": ("set",),
}
