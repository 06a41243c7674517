"""Claude Code. Every hook imports this module, so what only the installer needs loads on use."""

from collections.abc import Iterable

from isdlc_cache.clients.base import Finding, Received, Registration, Setup, Trial


class Claude:
    name = "claude"
    title = "Claude Code"

    def registration(self, setup: Setup) -> Registration:
        from isdlc_cache.clients.claude import registration

        return registration.describe(setup)

    def checks(self, setup: Setup) -> Iterable[Finding]:
        from isdlc_cache.clients.claude import checks

        return checks.examine(setup)

    def probe(self, setup: Setup, trial: Trial) -> Received:
        from isdlc_cache.clients.claude import live

        return live.probe(setup, trial)
