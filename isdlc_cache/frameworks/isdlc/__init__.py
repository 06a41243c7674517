"""iSDLC, in each of its layouts, and the starter, which has the same shape."""
