"""Turns the catalog into sections of whole items, in the form that iSDLC's commands look for."""

from __future__ import annotations

from collections.abc import Iterable

from isdlc_cache import jsonfile
from isdlc_cache.context.delimiters import inert, inert_json, wrap
from isdlc_cache.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isdlc_cache.context.model import Catalog, Document, External

SEPARATOR = "\n\n"


class Item:
    """The unit that is kept whole or replaced by its pointer."""

    def __init__(self, label: str, text: str, path: str, pointer: str = "") -> None:
        self.label = one_line(label)
        self.text = inert(text)
        self.path = path
        self.pointer = inert(f"Left out for size: {self.label}. {pointer or f'Read `{path}`.'}")


class Section:
    def __init__(
        self, name: str, items: Iterable[Item], preamble: str = "", *, is_json: bool = False
    ) -> None:
        self.name = name
        self.items = list(items)
        self.preamble = preamble
        self.is_json = is_json
        self.pointers: list[str] = []

    def keeping(self, items: Iterable[Item], pointers: Iterable[str]) -> Section:
        section = Section(self.name, items, self.preamble, is_json=self.is_json)
        section.pointers = [*self.pointers, *pointers]
        return section

    def frame(self, texts: Iterable[str]) -> str:
        return wrap(self.name, SEPARATOR.join(filter(None, [self.preamble, *texts])))

    def render(self) -> str:
        # A section that is present switches off iSDLC's fallback to disk, so pointers alone
        # get no delimiters.
        if not self.items:
            return SEPARATOR.join(self.pointers)
        return self.frame([*(item.text for item in self.items), *self.pointers])


def build(catalog: Catalog, extras: dict[str, list[Document]], cli: str) -> list[Section]:
    constitution = catalog["constitution"]
    articles = (
        [Item("constitution", constitution["text"], constitution["path"])] if constitution else []
    )
    sections = [Section("CONSTITUTION", articles)]
    for name, config in catalog["configs"].items():
        item = Item(name, inert_json(jsonfile.minify(config["value"])), config["path"])
        sections.append(Section(name, [item], is_json=True))
    agents = [
        Item(
            f"skills of {name}",
            "\n".join([f"## Agent: {name}", *agent["skills"]]),
            "",
            f"Run `{cli} cache brief {name}`.",
        )
        for name, agent in sorted(catalog["agents"].items())
        if agent["skills"]
    ]
    personas = [_titled("Persona", _title(p["name"]), p) for p in catalog["personas"]]
    topics = [_titled("Topic", topic["name"], topic) for topic in catalog["topics"]]
    sections += [
        Section("SKILL_INDEX", agents, skill_legend(catalog)),
        Section("EXTERNAL_SKILLS", map(_external, catalog["external"])),
        Section("ROUNDTABLE_CONTEXT", personas + topics),
        *(
            Section(name, (_titled("File", d["name"], d) for d in documents))
            for name, documents in extras.items()
        ),
    ]
    return [section for section in sections if section.items]


def skill_legend(catalog: Catalog) -> str:
    where = f"{catalog['skills_folder']}/FOLDER/SKILL.md"
    return f"One skill a line: ID | FOLDER | description. To apply one, read `{where}`."


def external_body(skill: External) -> str:
    if skill["delivery"] == "reference":
        return f"Read `{skill['path']}` if it bears on your task. {skill['description']}".strip()
    if skill["delivery"] == "instruction":
        return f"Where this skill applies, you must follow it.\n\n{skill['text']}"
    return skill["text"]


def _title(name: str) -> str:
    return " ".join(word.capitalize() for word in name.replace("_", "-").split("-"))


def _titled(kind: str, title: str, document: Document) -> Item:
    text = f"### {kind}: {title}\n{document['text']}"
    return Item(title if kind == "File" else f"{kind.lower()} {title}", text, document["path"])


def _external(skill: External) -> Item:
    lines = [
        f"### External Skill: {skill['name']}",
        f"Source: {skill['source']}",
        f"Phases: {', '.join(skill['phases']) or 'none'}",
        f"Agents: {', '.join(skill['agents']) or 'none'}",
        f"Injection: {skill['mode']}",
        f"Delivery: {skill['delivery']}",
        "",
        external_body(skill),
    ]
    return Item(f"external skill {skill['name']}", "\n".join(lines), skill["path"])
