"""Showing what a gate's commands print, and what was found."""

import contextlib
import os
import sys

from isdlc_cache.workflow.gates import Finding

# Together they stay under what a client shows of one command, with room for the verdict.
_HEAD_BYTES = 6_000
_TAIL_BYTES = 12_000


class LiveOutput:
    """Passes output to stderr as it comes. For a model, the middle of a long one is left out."""

    def __init__(self) -> None:
        self._is_whole = sys.stderr.isatty() or bool(os.environ.get("CI"))
        self._room = _HEAD_BYTES
        self._tail = b""
        self._held = 0

    def __enter__(self) -> "LiveOutput":
        return self

    def __exit__(self, *exception: object) -> None:
        if left_out := self._held - len(self._tail):
            _write(f"\n[{left_out:,} bytes left out]\n".encode())
        _write(self._tail)

    def show(self, data: bytes) -> None:
        if self._is_whole:
            _write(data)
            return
        head, rest = data[: self._room], data[self._room :]
        self._room -= len(head)
        self._held += len(rest)
        self._tail = (self._tail + rest)[-_TAIL_BYTES:]
        _write(head)


def describe(findings: list[Finding]) -> str:
    lines, phase = [], None
    for finding in findings:
        if finding.phase != phase:
            phase = finding.phase
            lines.append(phase)
        mark = "ok" if finding.holds else "UNMET"
        line = f"  {mark:5} {finding.gate:8} {finding.evidence}"
        lines.append(f"{line}. {finding.remedy}" if finding.remedy else line)
    return "\n".join(lines)


def _write(data: bytes) -> None:
    # A reader that has left must not stall the tests on a full pipe.
    with contextlib.suppress(OSError):
        sys.stderr.buffer.write(data)
        sys.stderr.buffer.flush()
