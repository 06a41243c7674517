"""Pushing a closed goal's branch and opening its pull request."""
