"""Work in progress: goals, workflows, pull requests and delegated tasks."""
