"""Every framework module, in the order in which they add to the catalog."""

from isdlc_cache.sources.builder import FrameworkModule
from isdlc_cache.sources.frameworks import (
    bmad4,
    extras,
    gsd,
    home,
    isdlc,
    isdlc_skills,
    kiro,
    memory_bank,
    own,
    rules,
    self_loading,
    speckit,
)

FRAMEWORKS: list[FrameworkModule] = [
    # First, as the others build on the agents and commands that it finds.
    own,
    isdlc_skills,
    isdlc,
    gsd,
    kiro,
    speckit,
    bmad4,
    self_loading.BMAD_6,
    self_loading.OPENSPEC,
    self_loading.AGENT_OS,
    memory_bank,
    rules,
    home,
    extras,
]
