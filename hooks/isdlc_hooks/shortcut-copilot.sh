# Saves Python starts in Copilot CLI's hooks. The sh launcher sources this file, and sets its
# variables. A prompt or a tool's result needs Python only for a command, for the brief of the agent
# that the session runs as, or after a compaction, which leaves a checkpoint file. The end of a reply
# needs it only if there may be a goal.
may_run_as_agent() {
    [ "$hook" = userPromptSubmitted ] && [ -d "$1" ] || return 1
    # At the first prompt the transcript may not be written yet.
    [ ! -f "$1/events.jsonl" ] || grep -qs '^{"type":"subagent.selected"' "$1/events.jsonl"
}
case $hook in
userPromptSubmitted | postToolUse)
    . "$hooks/shortcut-input.sh"
    if read_input; then
        case $input in
        *'"prompt":"/'* | *'<skill-context '* | *'"toolName":"skill"'*) ;;
        *)
            session=${input#*\"sessionId\":\"}
            state=${COPILOT_HOME:-$HOME/.copilot}/session-state/${session%%\"*}
            for checkpoint in "$state"/checkpoints/[0-9]*; do
                [ -e "$checkpoint" ] || may_run_as_agent "$state" || exit 0
            done
            ;;
        esac
    fi
    run_python "$@"
    exit 0
    ;;
agentStop)
    # The work may have moved to a worktree, whose goal Python finds.
    [ -e .claude/session-lifecycle.local.md ] || [ -e .git/worktrees ] || [ -f .git ] || exit 0
    ;;
esac
