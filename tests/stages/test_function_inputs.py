"""A cached function misses when the data or helpers that it uses change."""

import dataclasses
import datetime
import functools
import http.cookiejar
import os
import sys
import types

import pytest

from isdlc_cache import cached_stage
from tests.support.machine import write

TEMPLATE = "{c.tone}"


@pytest.mark.parametrize("narrowed", [None, []])
def test_a_methods_own_attributes_count(narrowed):
    said = []

    class Writer:
        P = "old"

        def __init__(self, tone):
            self.tone, self.calls = tone, 0

        @property
        def ending(self):
            return self.mark

        @cached_stage("s", cache_key_inputs=narrowed, report=said.append)
        def ask(self):
            self.calls += 1
            return f"{self.P} {self.tone}{self.ending}"

    Writer.mark = "."
    writer = Writer("dry")
    assert writer.ask() == writer.ask() == "old dry."
    assert said == ["miss: new"]
    Writer.P = "new"
    assert writer.ask() == "new dry."
    Writer.mark = "!"
    assert writer.ask() == "new dry!"
    assert Writer("warm").ask() == "new warm!"


@pytest.mark.parametrize("neighbour", [datetime.date(2024, 1, 2), object(), print])
def test_a_prompt_counts_whatever_shares_its_dict(neighbour):
    config = {"other": neighbour, "prompt": "old"}
    ask = cached_stage("s")(lambda: config["prompt"])
    ask()
    config["prompt"] = "new"
    assert ask() == "new"


@dataclasses.dataclass(slots=True)
class Slotted:
    prompt: str = "old"
    client: object = print


class Ordinary:
    prompt = "old"


@pytest.mark.parametrize(
    "make", [Slotted, Ordinary, functools.partial(types.SimpleNamespace, prompt="old")]
)
def test_an_attribute_that_only_a_helper_names_counts(make):
    config = make()

    def render(settings):
        return settings.prompt

    ask = cached_stage("s")(lambda: render(config))
    ask()
    config.prompt = "new"
    assert ask() == "new"


def test_a_helpers_code_counts():
    def make(helper):
        return cached_stage("s")(lambda: helper())

    make(lambda: "old")()
    assert make(lambda: "new")() == "new"


def test_a_variable_that_the_function_names_counts(monkeypatch):
    ask = cached_stage("s")(lambda: os.environ.get("TONE"))
    assert ask() is None
    monkeypatch.setenv("TONE", "dry")
    assert ask() == "dry"


def test_a_file_that_it_opens_counts_and_one_that_it_writes_does_not(project):
    said = []

    @cached_stage("s", report=said.append)
    def ask(number):
        with open("log", "a") as log, open(f"part{number}.md") as part:
            log.write("ran")
            return part.read()

    for content in ("old", "new"):
        write(project / "part1.md", content)
        assert ask(1) == ask(1) == content
    assert said == ["miss: new", "miss: part1.md changed"]


@pytest.mark.parametrize(("version", "warnings"), [("", 2), ("1", 0)])
def test_a_librarys_object_is_pointed_out_until_a_version_stands_for_it(capsys, version, warnings):
    jar = http.cookiejar.CookieJar()
    count = cached_stage("s", version=version)(lambda: len(jar))
    count()
    count()
    assert capsys.readouterr().err.count("`jar` cannot be in the key") == warnings


@pytest.mark.parametrize("show", [lambda c: vars(c)["tone"], lambda c: TEMPLATE.format(c=c)])
def test_an_attribute_that_no_code_names_counts(show):
    config = Ordinary()
    ask = cached_stage("s")(lambda: show(config))
    for tone in ("dry", "warm"):
        config.tone = tone
        assert ask() == tone


def test_a_module_that_the_function_imports_counts(machine, project):
    body = "def ask():\n    import prompts\n    return prompts.P\n"
    write(
        project / "a.py", f"import isdlc_cache\n{body}print(isdlc_cache.cached_stage('s')(ask)())"
    )
    for text in ("old", "newer"):
        write(project / "prompts.py", f"P = {text!r}")
        assert machine.run(sys.executable, "a.py").stdout == f"{text}\n"
