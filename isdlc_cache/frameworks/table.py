"""Every framework module, in the order in which they add to the catalog."""

from isdlc_cache.context.builder import FrameworkModule
from isdlc_cache.frameworks import (
    bmad4,
    extras,
    gsd,
    home,
    kiro,
    memory_bank,
    own,
    rules,
    self_loading,
    speckit,
)
from isdlc_cache.frameworks.isdlc import framework as isdlc
from isdlc_cache.frameworks.isdlc import skills

FRAMEWORKS: list[FrameworkModule] = [
    # First, as the others build on the agents and commands that it finds.
    own,
    skills,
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
