"""Manages external skills: the user's own documents, bound to phases and agents."""
