"""A starter project in git, and the workflow commands run in this process, which is quick."""

import contextlib
import io
import itertools
import json
import shutil
import subprocess

from isdlc_cache.cli.main import main
from isdlc_cache.sources.frameworks import isdlc_files
from tests.support.github import GitHub
from tests.support.machine import write

STATE = ".isdlc/state.json"
FOLDER = "docs/requirements/csv"
RECORD = f"{FOLDER}/gates.json"
GATES = ".isdlc/config/iteration-requirements.json"
DOCUMENTS = {
    "00-quick-scan": "quick-scan.md",
    "01-requirements": "requirements-spec.md",
    "02-impact-analysis": "impact-analysis.md",
    "03-architecture": "architecture-overview.md",
    "04-design": "module-design.md",
    "05-test-strategy": "test-strategy.md",
    "06-implementation": "implementation-notes.md",
    "16-quality-loop": "quality-report.md",
    "08-code-review": "code-review-report.md",
}
APPROVED = ("01-requirements", "03-architecture")
_DRAFTS = itertools.count(1)


def lay_out(machine):
    """Commit the starter's three configuration files and a passing test script on `main`."""
    shutil.copytree(isdlc_files.CONFIG_FOLDER, machine.project / ".isdlc/config")
    write(machine.project / ".isdlc/.gitignore", "/local/\n/state.json\n/projects/*/state.json\n")
    machine.use_shell()
    write(machine.project / "tests.sh", "echo all green\n")
    configure(machine.project, test_command="sh tests.sh")
    machine.git("init")
    commit(machine)


@contextlib.contextmanager
def on_github(machine):
    """Give the repository a remote, and point the real gh at a fake GitHub."""
    machine.use_gh()
    machine.git("init", "--bare", machine.home / "remote.git")
    machine.git("remote", "add", "origin", "http://github.localhost/acme/app.git")
    machine.git("remote", "set-url", "--push", "origin", machine.home / "remote.git")
    machine.git("push", "origin", "main")
    with GitHub() as hub:
        machine.env |= hub.environment(machine.home) | {"NO_PROXY": "127.0.0.1"}
        yield hub
        hub.shutdown()


def configure(project, **settings):
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    write(project / ".isdlc/isdlc.toml", "\n".join(["[workflow]", *lines]))


def set_gate(project, phase, **fields):
    gates = json.loads((project / GATES).read_text())
    gates["phase_requirements"][phase] |= fields
    write(project / GATES, gates)


def commit(machine):
    machine.git("add", "--all")
    machine.git("commit", "--allow-empty", "-m", "Work")


def workflow(*arguments, status=0):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main(["workflow", *map(str, arguments)])
    stdout, stderr = (stream.buffer.getvalue().decode() for stream in (out, err))
    assert status in (code, None), (stdout, stderr)
    return subprocess.CompletedProcess(arguments, code, stdout, stderr)


def report(*arguments, status=0):
    return json.loads(workflow(*arguments, "--json", status=status).stdout)


def current():
    return report("status")["workflow"]


def start(kind="feature"):
    return workflow("start", kind, "Add CSV export", "--name", "csv")


def document(project, phase, text=None):
    """Write the phase's document, by default with text that it has not had before."""
    if text is None:
        text = f"Findings {next(_DRAFTS)}.\n"
        text += "Verdict: pass\n" if phase == "08-code-review" else ""
    return write(project / FOLDER / DOCUMENTS[phase], text)


def work_until(project, last=None):
    """Do and pass each phase before `last`, or all of them."""
    while (status := current()) and status["phase"] != last:
        document(project, status["phase"])
        if status["phase"] in APPROVED:
            workflow("approve")
        workflow("advance")


def events(project, kind):
    return [e for e in json.loads((project / RECORD).read_text())["events"] if e["kind"] == kind]
