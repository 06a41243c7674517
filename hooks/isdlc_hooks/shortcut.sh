# Sourced by the sh launcher before it starts Python, with the hook's arguments in "$@".
# It spares the Python starts that would add nothing. Whenever it does not exit, Python does the
# whole job.

take_part() {
    # With noclobber, creating the mark is an atomic claim and also reads the clock.
    { true >"$start/$1.taken"; } 2>/dev/null || return
    [ "$start/expires" -nt "$start/$1.taken" ] || return
    [ -f "$start/$1" ] && exec cat "$start/$1"
    exit 0
}

# The leader holds a pipe open, so the others sleep until it exits, however it does.
await_leader() {
    for pause in 005 01 01 02 02 05 05 1 1 2 2 2; do
        # Opening it both ways first keeps the second open from blocking once the leader is gone.
        [ -p "$start.pipe" ] && { { exec 4>&-; read -r _; } <"$start.pipe"; } 4<>"$start.pipe"
        [ -e "$start.leader" ] && sleep "0.$pause" || break
    done
}

# One hook of a start leads: it runs Python, which lays out every part (see starts.py).
share_start() {
    start=$CLAUDE_PROJECT_DIR/.isdlc/local/starts/$CLAUDE_CODE_SESSION_ID
    take_part "$1"
    if ! { true >"$start.leader"; } 2>/dev/null; then
        await_leader
        take_part "$1"
    elif [ "$OS" != Windows_NT ] && { [ -p "$start.pipe" ] || mkfifo "$start.pipe"; } 2>/dev/null; then
        exec 3<>"$start.pipe"
    fi
}

has_no_goal() {
    [ -d "${CLAUDE_PROJECT_DIR:-/nowhere}/.isdlc" ] &&
        [ ! -e "$CLAUDE_PROJECT_DIR/session-context" ] &&
        [ ! -e "$CLAUDE_PROJECT_DIR/.claude/session-lifecycle.local.md" ]
}

case $2:$CLAUDE_CODE_SESSION_ID in
part: | part:*[!0-9A-Za-z_-]*) ;;
part:*)
    set -C
    share_start "$3"
    ;;
stop:* | pre-compact:*)
    has_no_goal && exit 0
    ;;
session-start:*)
    if has_no_goal; then
        # Only compaction needs an answer then. The input is handed on to Python in that case.
        input=$(cat)
        case $input in *'"compact"'*) ;; *) exit 0 ;; esac
        printf %s "$input" | "$python" -I -S "$entry" "$folders" "$@"
        exit 0
    fi
    ;;
esac
