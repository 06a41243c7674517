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


@pytest.mark.parametrize(
    "body",
    [
        "import app.helper; return app.helper.get()",
        "from app.helper import get as fetch; return fetch()",
        "from . import helper; return helper.get()",
    ],
)
def test_a_module_that_the_function_imports_counts(machine, project, body):
    decorator = "from isdlc_cache import cached_stage\n@cached_stage('s')\n"
    write(project / "app/job.py", f"{decorator}def ask():\n    {body}\n")
    write(project / "app/helper.py", "def get():\n    from app.prompts import P\n    return P\n")
    # The helpers are loaded before the call, so the function opens no file.
    script = "import app.job, app.helper, app.prompts; print(app.job.ask())"
    for text in ("old", "newer"):
        write(project / "app/prompts.py", f"P = {text!r}")
        assert machine.run(sys.executable, "-c", script).stdout == f"{text}\n"
    hit = machine.run(sys.executable, "-c", "import app.job; print(app.job.ask())")
    assert (hit.stdout, hit.stderr) == ("newer\n", "")


def test_a_hit_does_not_import_a_library_that_the_function_imports(monkeypatch):
    @cached_stage("s")
    def ask():
        import iniconfig

        return iniconfig.__name__

    ask()
    monkeypatch.delitem(sys.modules, "iniconfig")
    assert (ask(), "iniconfig" in sys.modules) == ("iniconfig", False)
