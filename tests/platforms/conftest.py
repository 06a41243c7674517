import os
import sys

# These tests need PowerShell and busybox, so scripts/test-windows runs them.
collect_ignore = (
    [] if os.environ.get("ISDLC_TEST_PWSH") else ["test_shells.py", "test_powershell_tool.py"]
)
if sys.platform != "win32":
    collect_ignore.append("test_windows.py")
