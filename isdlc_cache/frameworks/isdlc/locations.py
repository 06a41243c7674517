"""Where iSDLC keeps its files. If a file is in several of these folders, the first one wins."""

from isdlc_cache.formats import sections

CONFIG_FOLDERS = (
    ".isdlc/config",
    ".claude/hooks/config",
    "src/isdlc/config",
    "src/claude/hooks/config",
)
AGENT_FOLDERS = (".claude/agents", "src/claude/agents")
COMMAND_FOLDERS = (".claude/commands", "src/claude/commands")
PERSONA_FOLDER = ".isdlc/personas"
TOPICS = "analysis-topics"
CONFIG_FILES = {
    sections.WORKFLOW_CONFIG: "workflows.json",
    sections.ITERATION_REQUIREMENTS: "iteration-requirements.json",
    sections.ARTIFACT_PATHS: "artifact-paths.json",
}
SKILLS_MANIFEST = "skills-manifest.json"
