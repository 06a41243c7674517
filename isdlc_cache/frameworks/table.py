"""Every framework module, in the order in which they add to the catalog."""

from isdlc_cache.context.builder import FrameworkModule
from isdlc_cache.frameworks import (
    agent_os,
    bmad4,
    bmad6,
    extras,
    gsd,
    home,
    kiro,
    memory_bank,
    openspec,
    own,
    rules,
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
    bmad6,
    openspec,
    agent_os,
    memory_bank,
    rules,
    home,
    extras,
]
