"""The frameworks that isdlc knows. To add one, write a module with `PROFILES` and name it here."""

# They add to the catalog in this order. Hooks import this package, so it imports none of them.
MODULES = ("isdlc", "gsd", "small", "rules")
