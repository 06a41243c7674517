"""The shapes that are stored in the index. Only type checkers need to import this."""

from typing import Any, TypedDict


class Document(TypedDict):
    name: str
    path: str
    text: str


class Topic(Document):
    id: str


class External(Document):
    """`text` is empty for a skill that is delivered as a reference."""

    description: str
    source: str
    phases: list[str]
    agents: list[str]
    mode: str
    delivery: str


class Config(TypedDict):
    path: str
    value: Any


class Agent(TypedDict):
    phase: str
    skills: list[str]


class Catalog(TypedDict):
    """All that the sources say, before any budget."""

    constitution: Document | None
    configs: dict[str, Config]
    skills_folder: str
    skills_manifest: str
    agents: dict[str, Agent]
    other_agents: list[str]
    external: list[External]
    personas: list[Document]
    topics: list[Topic]
    unowned: list[str]
    # Owners that only a skill names: no manifest lists them and no agent file has the name.
    unknown_owners: list[str]
    unresolved: list[str]


class SectionReport(TypedDict):
    name: str
    characters: int
    tokens: int
    parts: list[int]


class LeftOut(TypedDict):
    section: str
    item: str
    path: str
    reason: str


class Report(TypedDict):
    path: str
    characters: int
    budget: int
    hash: str
    sources: int
    delivery: str
    parts: int
    parts_needed: int
    parts_registered: int
    sections: list[SectionReport]
    left_out: list[LeftOut]
    unowned_skills: list[str]
    unresolved_skills: list[str]
    warnings: list[str]


class Index(TypedDict):
    watched: dict[str, str]
    digests: dict[str, str]
    parsed: dict[str, list[str]]
    inputs: dict[str, str]
    cache_signature: str
    cache_digest: str
    catalog: Catalog
    parts: list[str]
    notice: str
    compact_guide: str
    held: list[str]
    report: Report
