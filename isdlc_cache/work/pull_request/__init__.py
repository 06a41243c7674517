"""Pushing a branch and opening its pull request."""

# No pull request is opened from these.
USUAL_DEFAULTS = ("main", "master")
# Shared branches: work starts from them, and no other branch is ever pushed to them.
TRUNKS = (*USUAL_DEFAULTS, "trunk", "develop")
