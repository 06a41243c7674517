"""Reads a Python package's frameworks and its test, lint, type and build commands."""

import configparser
import re

from isdlc_cache.discovery.packages import Folder, Package, script_commands
from isdlc_cache.discovery.python_environment import Environment
from isdlc_cache.formats.jsonfile import members

MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", "Pipfile", "tox.ini")

_FRAMEWORKS = (
    "Django Flask FastAPI Starlette aiohttp SQLAlchemy Pydantic Celery Click Typer NumPy pandas"
    " torch"
)
# The files that show a tool to be in use, as does its table in pyproject.toml.
_SETTINGS = {
    "pytest": ("pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py"),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "pylint": (".pylintrc", "pylintrc"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
}
_TEST_FILE = re.compile(r"(?:.*/)?(?:test_[^/]*|tests?|[^/]*_test)\.py")
# unittest passes over such tests in silence.
_PYTEST_STYLE = re.compile(
    r"(?m)^(?:(?:async )?def test|class Test\w*(?:\((?:object)?\))?:|(?:import|from) pytest\b)"
)
_MOST_TEST_FILES = 500
_TOOLS = {"test": ("pytest",), "lint": ("ruff", "flake8", "pylint"), "types": ("mypy", "pyright")}
_NOX_SESSION = re.compile(r"(?m)^@(?:nox\.)?session(?:\((?![^)]*\bname=)[^)]*\))?\ndef (\w+)")


def read(folder: Folder) -> Package:
    environment = Environment(folder)
    commands = _tool_commands(folder, environment)
    for kind, command in _isolated_commands(folder, environment).items():
        # tox and nox bring their own dependencies, which a locked environment already has.
        is_provided = environment.manager and any(
            map(environment.declares, _SETTINGS.keys() & commands[kind].split())
        )
        if not is_provided:
            commands[kind] = command
    commands |= _script_commands(environment)
    return Package("Python", list(filter(environment.declares, _FRAMEWORKS.split())), commands)


def in_environment(folder: Folder, kind: str, command: str, script: str) -> str:
    """Wrap the call of a script to run in the package's environment, unless it enters that."""
    environment = Environment(folder)
    if kind not in _TOOLS or re.search(rf"(?i)\b{environment.manager}\W? run\b", script):
        return command
    tool = next(filter(environment.declares, _TOOLS[kind]), "python")
    return environment.run(command, tool)


def _tool_commands(folder: Folder, environment: Environment) -> dict[str, str]:
    """Return the command of each kind, or "" where the project has no tool for it."""
    used = set()
    for tool, names in _SETTINGS.items():
        if environment.declares(tool) or tool in environment.settings() or folder.has(*names):
            used.add(tool)
    if folder.inherits(*_SETTINGS["ruff"]):
        used.add("ruff")

    def first(*commands: str) -> str:
        usable = [command for command in commands if command.split()[0] in used]
        return environment.run(usable[0]) if usable else ""

    source = "src" if any(path.startswith("src/") for path in folder.paths()) else "."
    mypy = "mypy" if _mypy_names_its_files(folder, environment) else f"mypy {source}"
    return {
        "test": _test_command(folder, environment, uses_pytest="pytest" in used),
        "lint": first("ruff check .", "flake8", f"pylint {source}"),
        "types": first(mypy, "pyright"),
        "build": _build_command(folder, environment),
    }


def _test_command(folder: Folder, environment: Environment, *, uses_pytest: bool) -> str:
    tests = list(filter(_TEST_FILE.fullmatch, folder.paths()))
    if folder.has("manage.py") and not uses_pytest:
        return environment.run("python manage.py test")
    if not tests and not uses_pytest:
        return ""
    top = tests[0].rpartition("/")[0].partition("/")[0] if tests else ""
    is_importable = not top or folder.has(f"{top}/__init__.py")
    if not uses_pytest:
        code = folder.text(*tests[:_MOST_TEST_FILES])
        if not re.search(r"(?m)^\s*(?:async )?def test", code):
            return ""
        if "TestCase" in code and not _PYTEST_STYLE.search(code):
            start = "" if is_importable or not top.isidentifier() else f" discover -s {top}"
            return environment.run(f"python -m unittest{start}")
    finds_code = is_importable or folder.has("conftest.py") or _is_package(folder, environment)
    # `python -m` puts the folder on the path, which nothing else would do here.
    return environment.run("pytest" if finds_code else "python -m pytest", "pytest")


def _is_package(folder: Folder, environment: Environment) -> bool:
    if environment.settings("poetry").get("package-mode") is False:
        return False
    if environment.settings("uv").get("package") is False:
        return False
    return "build-system" in environment.pyproject or folder.has("setup.py")


def _build_command(folder: Folder, environment: Environment) -> str:
    if not _is_package(folder, environment):
        return ""
    if environment.manager in ("uv", "poetry", "pdm"):
        scope = " --all-packages" if environment.settings("uv", "workspace") else ""
        return f"{environment.manager} build{scope}"
    return "python -m build"


def _mypy_names_its_files(folder: Folder, environment: Environment) -> bool:
    """Check whether mypy's settings list files, which a path argument would override."""
    keys = set(environment.settings("mypy"))
    for name in (*_SETTINGS["mypy"], "setup.cfg"):
        keys.update(_ini(folder, name).get("mypy", ()))
    return not keys.isdisjoint(("files", "packages", "modules"))


def _isolated_commands(folder: Folder, environment: Environment) -> dict[str, str]:
    """Return the commands that tox or nox defines."""

    def start(command: str) -> str:
        is_provided = environment.manager == "uv" or environment.declares(command.split()[0])
        return environment.run(command) if is_provided else command

    sections = _ini(folder, "tox.ini")
    settings = folder.parsed("tox.toml") or environment.settings("tox")
    names = [section.removeprefix("testenv:") for section in sections if "testenv:" in section]
    commands = script_commands(start("nox -s"), _NOX_SESSION.findall(folder.text("noxfile.py")))
    if "commands" in (*sections.get("testenv", ()), *members(settings, "env_run_base")):
        # Bare `tox` would need every Python that the project supports.
        commands["test"] = start("tox -e py")
    return commands | script_commands(start("tox -e"), [*names, *members(settings, "env")])


def _script_commands(environment: Environment) -> dict[str, str]:
    """Return the commands for the Hatch, PDM and Poe scripts in pyproject.toml."""
    hatch = environment.settings("hatch", "envs", "default", "scripts")
    poe = environment.run("poe", "poethepoet")
    return {
        **script_commands("hatch run", hatch),
        **script_commands("pdm run", environment.settings("pdm", "scripts")),
        **script_commands(poe, environment.settings("poe", "tasks")),
    }


def _ini(folder: Folder, name: str) -> dict[str, list[str]]:
    """Return the keys of each section of an INI file."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(folder.text(name))
    except configparser.Error:
        folder.tree.warn(f"{folder.prefix}{name}: not a valid INI file. Correct it and scan again.")
    return {section: list(parser[section]) for section in parser.sections()}
