"""iSDLC in each of its layouts, and our starter framework, which has the same shape."""
