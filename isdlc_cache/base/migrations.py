"""All that we know about earlier stored formats: pure conversions, applied on load.

Each takes what an earlier release wrote and returns today's form. It reads and writes no file.
tests/samples/ has a frozen sample of each released format. The install's own migrations are in
`isdlc_installer.migrations`.
"""
