"""A quick scan of a codebase, with no model, and the project skills that it gives."""
