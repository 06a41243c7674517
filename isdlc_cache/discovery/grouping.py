"""Finds the project's packages, and keeps one test, lint and build command for each."""

import re

from isdlc_cache.discovery import ecosystems, python, runners
from isdlc_cache.discovery.packages import Folder, Package
from isdlc_cache.discovery.runners import Runner
from isdlc_cache.discovery.tree import Tree

_MOST_FOLDERS = 20
_MAX_DEPTH = 2
_SAMPLES = {"test", "tests", "testdata", "fixtures", "examples", "example"}
# Words of a command that do not tell which tool it runs.
_PLAIN_WORDS = {"run", "test", "lint", "check", "build", "install", "src", "with"}


def find_packages(tree: Tree) -> list[Package]:
    """Return the packages that have commands or frameworks, outer folders first."""
    folders = _folders(tree)
    if len(folders) > _MOST_FOLDERS:
        tree.warn(f"only the first {_MOST_FOLDERS} of {len(folders):,} packages were read.")
    packages: list[Package] = []
    for path in folders[:_MOST_FOLDERS]:
        folder = Folder(tree, path)
        found = _read(folder)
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


def _folders(tree: Tree) -> list[str]:
    found = {"."}
    for path in tree.paths:
        *folders, name = path.split("/")
        is_manifest = name in ecosystems.READERS or name in runners.FILES
        if is_manifest and len(folders) <= _MAX_DEPTH and _SAMPLES.isdisjoint(folders):
            found.add("/".join(folders) or ".")
    return sorted(found, key=lambda folder: (folder != ".", folder.count("/"), folder))


def _read(folder: Folder) -> list[Package]:
    readers = [read for name, read in ecosystems.READERS.items() if folder.has(name)]
    packages = [read(folder) for read in dict.fromkeys(readers)]
    for package in packages:
        package.folder = folder.path
        package.commands = {kind: command for kind, command in package.commands.items() if command}
    return packages


def _drop_what_a_workspace_runs(member: Package, folder: Folder, earlier: list[Package]) -> None:
    for above in folder.upwards()[1:]:
        for outer in earlier:
            is_parent = outer.folder == above.path and outer.ecosystem == member.ecosystem
            if is_parent and ecosystems.is_workspace(above, outer.ecosystem):
                for kind in outer.commands:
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
            covered[0].commands[kind] = command
            for package in covered[1:]:
                del package.commands[kind]
        if unclaimed and packages and packages[-1].ecosystem == runner.name:
            packages[-1].commands |= unclaimed
        elif unclaimed:
            packages.append(Package(runner.name, [], unclaimed, folder.path))


def _runs_same_tool(runner: Runner, package: Package, kind: str) -> bool:
    tools = set(package.commands.get(kind, "").split()) - _PLAIN_WORDS
    return not tools.isdisjoint(re.findall(r"\w+", runner.text))
