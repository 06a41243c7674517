# Part of the Copilot CLI adapter, sourced by the sh launcher. A prompt or a tool's result needs
# Python only for a command or after a compaction, and the end of a reply only for a goal.
case $hook in
userPromptSubmitted | postToolUse)
    input=$(cat)
    case $input in
    *'"prompt":"/'* | *'<skill-context '* | *'"toolName":"skill"'*) ;;
    *)
        session=${input#*\"sessionId\":\"}
        for checkpoint in "${COPILOT_HOME:-$HOME/.copilot}/session-state/${session%%\"*}"/checkpoints/[0-9]*; do
            [ -e "$checkpoint" ] || exit 0
        done
        ;;
    esac
    printf %s "$input" | "$python" -I -S "$entry" "$folders" "$@"
    exit 0
    ;;
agentStop)
    # The work may have moved to a worktree, whose goal Python finds.
    [ -e .claude/session-lifecycle.local.md ] || [ -e .git/worktrees ] || [ -f .git ] || exit 0
    ;;
esac
