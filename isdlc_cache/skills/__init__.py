"""External skills: their manifest, bindings and discovery."""
