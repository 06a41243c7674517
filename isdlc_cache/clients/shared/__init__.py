"""What the adapters for Codex, Gemini CLI and Copilot CLI have in common."""
