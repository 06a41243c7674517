"""Finds the project's packages, and keeps one test, lint and build command for each."""

import re

from isdlc_cache.discovery import ecosystems, python, runners, workspaces
from isdlc_cache.discovery.packages import Folder, Package
from isdlc_cache.discovery.runners import Runner
from isdlc_cache.discovery.tree import Tree

_MOST_FOLDERS = 20
_MAX_DEPTH = 2
_SAMPLES = {"test", "tests", "testdata", "fixtures", "examples", "example"}
# A `test` target in one of these may well try out a live system.
_TOOLING = {"scripts", "script", "tools", "ops", "deploy", "infra"}
# Words of a command that do not tell which tool it runs.
_PLAIN_WORDS = {"run", "test", "lint", "check", "build", "install", "src", "with"}


def find_packages(tree: Tree) -> list[Package]:
    """Return the packages that have commands or frameworks, outer folders first."""
    by_folder = _read_folders(tree)
    packages: list[Package] = []
    for path, found in by_folder.items():
        folder = Folder(tree, path)
        for package in found:
            _drop_what_a_workspace_runs(package, folder, packages)
        _prefer_own_scripts(found, folder)
        packages += found
    if not any("test" in package.commands for package in packages):
        # Python needs no manifest to have tests.
        command = python.read(Folder(tree, ".")).commands["test"]
        if command:
            packages.insert(0, Package("Python", [], {"test": command}))
    return [package for package in packages if package.commands or package.frameworks]


def _read_folders(tree: Tree) -> dict[str, list[Package]]:
    """Read the root, and the folders below it that have a package of the project's own."""
    candidates = set()
    for path in tree.paths:
        folder, _, name = path.rpartition("/")
        if folder and name in ecosystems.READERS:
            candidates.add(folder)
    by_folder = {".": _read(Folder(tree, "."))}
    for path in sorted(candidates, key=lambda path: (path.count("/"), path)):
        if not (found := _read(Folder(tree, path))):
            continue
        if len(by_folder) == _MOST_FOLDERS:
            tree.warn(f"only the first {_MOST_FOLDERS} packages were read.")
            break
        by_folder[path] = found
    return by_folder


def _belongs(folder: Folder, manifest: str) -> bool:
    """Ask the workspace whether a package is the project's own, or else judge by its place."""
    if folder.path == ".":
        return True
    is_member = workspaces.is_member(folder, manifest)
    if is_member is not None:
        return is_member
    names = folder.path.split("/")
    return len(names) <= _MAX_DEPTH and (_SAMPLES | _TOOLING).isdisjoint(names)


def _read(folder: Folder) -> list[Package]:
    manifests = [name for name in ecosystems.READERS if folder.has(name) and _belongs(folder, name)]
    readers = dict.fromkeys(ecosystems.READERS[name] for name in manifests)
    packages = [read(folder) for read in readers]
    for package in packages:
        package.folder = folder.path
        package.commands = {kind: command for kind, command in package.commands.items() if command}
    return packages


def _drop_what_a_workspace_runs(member: Package, folder: Folder, earlier: list[Package]) -> None:
    for above in folder.upwards()[1:]:
        for outer in earlier:
            if outer.folder != above.path or outer.ecosystem != member.ecosystem:
                continue
            for kind, command in outer.commands.items():
                if workspaces.covers_members(above, outer.ecosystem, command):
                    member.commands.pop(kind, None)


def _prefer_own_scripts(packages: list[Package], folder: Folder) -> None:
    """Put a Makefile's target or the like in place of the command that it stands for."""
    inferred = list(packages)
    settled: set[str] = set()
    for runner in runners.find(folder):
        unclaimed = {}
        for kind, command in runner.commands.items():
            if kind in settled:
                continue
            settled.add(kind)
            covered = inferred
            if len(inferred) > 1:
                covered = [
                    package for package in inferred if _runs_same_tool(runner, package, kind)
                ]
            if not covered:
                unclaimed[kind] = command
                continue
            if covered[0].ecosystem == "Python":
                covered[0].commands[kind] = python.in_environment(
                    folder, kind, command, runner.text
                )
            else:
                covered[0].commands[kind] = command
            for package in covered[1:]:
                package.commands.pop(kind, None)
        if unclaimed and packages and packages[-1].ecosystem == runner.name:
            packages[-1].commands |= unclaimed
        elif unclaimed:
            packages.append(Package(runner.name, [], unclaimed, folder.path))


def _runs_same_tool(runner: Runner, package: Package, kind: str) -> bool:
    tools = set(package.commands.get(kind, "").split()) - _PLAIN_WORDS
    return not tools.isdisjoint(re.findall(r"\w+", runner.text))
