"""Chooses the Maven goal or phase that lints a project by its own rules."""

from xml.etree import ElementTree

from isdlc_cache.discovery.packages import Folder

_LINTERS = {"spotless-maven-plugin": "spotless", "maven-checkstyle-plugin": "checkstyle"}


def lint_arguments(folder: Folder) -> str:
    """Return what follows `mvn`, or "" if no linter is set up."""
    text = folder.text("pom.xml")
    if not any(artifact in text for artifact in _LINTERS):
        return ""
    try:
        plugins = ElementTree.fromstring(text).findall(".//{*}plugin")
    except ElementTree.ParseError as error:
        folder.tree.warn(f"{folder.prefix}pom.xml: {error}. Correct it and scan again.")
        return ""
    for artifact, name in _LINTERS.items():
        uses = [plugin for plugin in plugins if _field(plugin, "artifactId") == artifact]
        if uses:
            return _phase_with_own_rules(uses) or f"{name}:check"
    return ""


def _phase_with_own_rules(plugins: list[ElementTree.Element]) -> str:
    """Find an execution with settings of its own, which a goal run by name would not get."""
    for plugin in plugins:
        for execution in plugin.findall("{*}executions/{*}execution"):
            goals = [(goal.text or "").strip() for goal in execution.findall("{*}goals/{*}goal")]
            # Both plugins bind their check to `verify`.
            phase = _field(execution, "phase") or "verify"
            has_rules = execution.find("{*}configuration") is not None
            runs = phase != "none" and phase.replace("-", "").isalpha()
            if "check" in goals and has_rules and runs and _field(execution, "id") != "default-cli":
                return f"{phase} -DskipTests"
    return ""


def _field(element: ElementTree.Element, name: str) -> str:
    return element.findtext(f"{{*}}{name}", "").strip()
