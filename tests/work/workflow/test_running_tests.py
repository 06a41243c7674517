"""The test gate needs tests that ran and checks that pass, and runs them each time."""

import shlex
import sys

import pytest

from isdlc_cache.work.workflow.gate_commands import CommandOutput
from tests.support.machine import write
from tests.support.workflows import configure, current, report, workflow

# What each runner prints, with exit status 0, when no test ran and when some did.
OUTPUTS = {
    "unittest": ("Ran 0 tests in 0.000s\n\nOK", "Ran 2 tests in 0.001s\n\nOK (skipped=1)"),
    "unittest, skipped": ("Ran 1 test in 0.000s\n\nOK (skipped=1)", "Ran 1 test in 0.000s\n\nOK"),
    "pytest": ("===== 1 skipped in 0.03s =====", "===== 2 passed, 1 skipped in 0.03s ====="),
    "pytest, collecting": ("1 test collected in 0.01s", "1 passed in 0.01s"),
    "jest": ("No tests found, exiting with code 0", "Tests:       1 skipped, 1 passed, 2 total"),
    "jest, to do": (
        "Test Suites: 1 passed, 1 total\nTests:       1 todo, 1 total",
        "Tests:       1 passed, 1 total",
    ),
    "vitest": (
        "\x1b[2m      Tests \x1b[22m \x1b[33m1 skipped\x1b[39m\x1b[90m (1)\x1b[39m",
        "\x1b[2m      Tests \x1b[22m \x1b[1m\x1b[32m1 passed\x1b[39m\x1b[22m\x1b[90m (1)",
    ),
    "pnpm": (
        "web test: No test files found, exiting with code 0",
        "api test:  Tests  1 passed (1)",
    ),
    "mocha": ("  0 passing (5ms)\n  1 pending", "  10 passing (13ms)"),
    "playwright": ("  2 skipped", "  1 skipped\n  2 passed (1.2s)"),
    "node": ("\u2139 tests 0\n\u2139 pass 0\n\u2139 fail 0", "# tests 1\n# pass 1\n# fail 0"),
    "bun": (" 0 pass\n 0 fail\nRan 0 tests across 1 file. [6.00ms]", " 1 pass\n 0 fail"),
    "go": ("?   \ta\t[no test files]\nok  \ta/b\t0.013s [no tests to run]", "ok  \ta/c\t(cached)"),
    "cargo": ("test result: ok. 0 passed; 0 failed", "test result: ok. 10 passed; 0 failed"),
    "maven": (
        "[INFO] No tests to run.",
        "[INFO] Tests run: 12, Failures: 0, Errors: 0, Skipped: 1",
    ),
    "maven, skipped": (
        "[WARNING] Tests run: 2, Failures: 0, Errors: 0, Skipped: 2",
        "Tests run: 2, Failures: 0, Errors: 0, Skipped: 0",
    ),
    "gradle": ("> Task :testClasses UP-TO-DATE\n> Task :test NO-SOURCE", "> Task :app:test"),
    "go, coverage": (
        "\ta\t\tcoverage: 0.0% of statements",
        "ok  \ta\t0.1s\tcoverage: 0.0% of statements",
    ),
    "go, concurrently": ("[0] ?   \ta\t[no test files]", "[0] ok  \ta/c\t0.002s"),
    "nextest": ("test result: ok. 0 passed; 0 failed", "Summary [0.002s] 1 test run: 1 passed"),
    "ava": ("No tests found, exiting with code 0", "  1 test passed"),
    "unittest, class": (
        "ss\n" + "-" * 70 + "\nRan 1 test in 0.000s\n\nOK (skipped=2)",
        ".s\n" + "-" * 70 + "\nRan 1 test in 0.000s\n\nOK (skipped=1)",
    ),
    "ctest": (
        "100% tests passed, 0 tests failed out of 1\n\nThe following tests did not run:",
        "1/2 Test #1: a ..........   Passed    0.00 sec",
    ),
    "a placeholder": ("No tests yet", "Tests:       1 failed, 1 total"),
    "make": ("make: 'test' is up to date.", "3 passed in 0.01s"),
}


def sign(output):
    kept, data = CommandOutput(), output.replace("\n", "\r\n").encode()
    for start in range(0, len(data), 7):
        kept.add(data[start : start + 7])
    return kept.sign_of_no_tests()


@pytest.mark.parametrize("runner", OUTPUTS)
def test_a_run_of_no_tests_is_told_from_a_run_of_some(runner):
    none, some = OUTPUTS[runner]
    assert sign(none)
    assert not any(map(sign, (some, f"{none}\n{some}", f"{some}\n{none}")))


def test_unittest_over_pytest_style_tests_is_unmet(quick):
    write(quick / "test_csv.py", "def test_it():\n    assert True\n")
    # From Python 3.12, unittest itself fails when it finds no test.
    configure(quick, test_command=f"{shlex.quote(sys.executable)} -m unittest || true")
    said = workflow("advance", status=1).stdout
    assert "ran no test (Ran 0 tests" in said
    assert "workflow.test_command" in said


def test_each_agreed_check_must_pass_with_the_tests(quick):
    configure(quick, test_command="true", checks=["true", "cat lint.ok"])
    assert "UNMET check    `cat lint.ok` exited 1" in workflow("advance", status=1).stdout
    assert "check: at the last attempt, `cat lint.ok` exited 1" in current()["blocked_by"]
    clean = write(quick / "lint.ok", "")
    workflow("advance")
    clean.unlink()
    workflow("check", "csv", status=1)


def test_passing_output_is_summed_up(quick):
    write(quick / "tests.sh", "seq -f 'test %g ok' 500; echo '=== 500 passed in 1s ==='")
    shown = workflow("advance").stderr
    assert shown.endswith("  500 passed in 1s\n")
    assert len(shown) < 200


def test_a_pass_is_not_remembered(machine, quick):
    configure(quick, test_command='cat "$HOME/service"')
    service = write(machine.home / "service", "up")
    workflow("check")
    service.unlink()
    workflow("advance", status=1)


@pytest.mark.parametrize(
    ("settings", "unmet"),
    [
        ({"test_command": "false | cat"}, ["tests"]),
        ({"test_command": "echo 'a b' | grep 'a b' && [ -n \"$CI\" ]"}, []),
        ({"test_command": "true", "check": ["false"]}, ["setting"]),
        ({"test_command": f"{shlex.quote(sys.executable)} -m pytest --co"}, ["tests"]),
    ],
)
def test_nothing_hides_a_failure(quick, settings, unmet):
    write(quick / "test_csv.py", "def test_it():\n    assert False\n")
    configure(quick, **settings)
    gates = report("check", status=1 if unmet else 0)["gates"]
    assert [gate["gate"] for gate in gates if not gate["holds"]] == unmet


def test_a_pipe_is_refused_without_bash(machine, quick):
    (machine.bin / "bash").unlink()
    configure(quick, test_command="true | cat")
    workflow("check", status=1)
    configure(quick, test_command="false || true")
    workflow("check")
