# Runs a hook, and skips Python where it can. The launcher sources this file once it has read a
# record into $python, $entry, $folders and $hooks. Any other command is left to the launcher.
case "$1 $2" in
"hook "*)
    [ "$ISDLC_HOOKS" = off ] && exit 0
    client= hook=$2
    [ "$2" = --client ] && client=$3 hook=$4
    if [ -z "$COPILOT_PROJECT_DIR" ] || [ "$client" ]; then
        shortcut=$hooks/shortcut${client:+-$client}.sh
        [ -f "$shortcut" ] && . "$shortcut"
    elif [ "$hook" != session-start ]; then
        # Copilot CLI also runs Claude Code's hooks, of which only this one may have anything to say.
        exit 0
    fi
    "$python" -I -S "$entry" "$folders" "$@" && exit 0
    stopped='isdlc: a hook was stopped before it could answer, so context may be missing.'
    case $hook in
    SessionStart | BeforeAgent)
        printf '{"systemMessage":"%s","hookSpecificOutput":{"hookEventName":"SessionStart","additionalContext":"# isdlc notice\\n%s"}}' "$stopped" "$stopped"
        ;;
    sessionStart)
        printf '{"type":"progress","message":"%s"}\n{"additionalContext":"# isdlc notice\\n%s"}' "$stopped" "$stopped"
        ;;
    esac
    exit 0
    ;;
"session start" | "session task" | "session note" | "workflow start")
    # Git Bash would turn a text such as "/api/users fails" into a Windows path.
    export MSYS_NO_PATHCONV=1 MSYS2_ARG_CONV_EXCL='*'
    ;;
esac
