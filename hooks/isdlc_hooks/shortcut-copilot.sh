# Saves Python starts in Copilot CLI's hooks. The sh launcher sources this file, and sets its
# variables. A prompt or a tool's result needs Python only for a command or after a compaction,
# which leaves a checkpoint file. The end of a reply needs it only if there may be a goal.
case $hook in
userPromptSubmitted | postToolUse)
    . "$hooks/shortcut-input.sh"
    if read_input; then
        case $input in
        *'"prompt":"/'* | *'<skill-context '* | *'"toolName":"skill"'*) ;;
        *)
            session=${input#*\"sessionId\":\"}
            for checkpoint in "${COPILOT_HOME:-$HOME/.copilot}/session-state/${session%%\"*}"/checkpoints/[0-9]*; do
                [ -e "$checkpoint" ] || exit 0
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
