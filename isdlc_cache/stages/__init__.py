"""The stage cache: a result is replayed while nothing that made it has changed.

A hit is meant to cost little more than starting Python, so these modules import sparingly.
"""
