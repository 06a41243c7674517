"""Items and their audiences, and turning them into text. It knows no framework and no client."""
