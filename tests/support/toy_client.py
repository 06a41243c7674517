"""A whole client adapter. Its settings are an INI file, and its hooks print plain text."""

from isdlc_cache.clients import events
from isdlc_cache.clients.base import UNCAPPED, Finding, Reading, Registration, SharedFile, ShellTool

LINE = b"hooks = isdlc\n"


class Toy:
    name = "toy"
    title = "Toy"
    capacity = UNCAPPED
    command_sign = "/"
    own_files = (".toy",)
    agent_folders = (".toy/helpers",)
    command_folders = skill_folders = ()
    agent_extension = command_extension = ".md"
    built_in_agents = ()

    def answer(self, hook, fields, handle):
        folder = fields["folder"]
        session = events.Session(fields["chat"], folder, folder, agent=fields.get("helper", ""))
        event = events.Start() if hook == "hello" else events.AgentStart()
        return handle(session, event, None).context

    def shell_tool(self):
        return ShellTool()

    def reading(self, sources, folders=(), started_in=""):
        return Reading(loaded=["toy/loaded.txt"])

    def registration(self, setup):
        config = SharedFile(
            "toy.ini",
            add=lambda data: (data or b"").replace(LINE, b"") + LINE,
            remove=lambda data, original: data.replace(LINE, b"") or None,
        )
        owned = {".toy/hooks": f"{setup.team.start} parts".encode()}
        return Registration(owned, [config], ["Approve the hooks in Toy."])

    def checks(self, setup):
        yield Finding("ok", "client", "Toy 1.0.")
