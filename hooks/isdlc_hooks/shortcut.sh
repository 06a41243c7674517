# Sourced by the sh launcher before it starts Python, with the hook's arguments in "$@".
# One hook of a start runs Python, which lays out every part (see starts.py); the others print
# theirs from here. Whenever this file does not exit, Python does the whole job.

take_part() {
    # With noclobber, creating the mark is an atomic claim and also reads the clock.
    { true >"$start/$1.taken"; } 2>/dev/null || return
    [ "$start/expires" -nt "$start/$1.taken" ] || return
    [ ! -f "$start/$1" ] || cat "$start/$1"
    exit 0
}

case $2:$CLAUDE_CODE_SESSION_ID in
part: | part:*[!0-9A-Za-z_-]*) ;;
part:*)
    set -C
    start=$CLAUDE_PROJECT_DIR/.isdlc/local/starts/$CLAUDE_CODE_SESSION_ID
    take_part "$3"
    if ! { true >"$start.leader"; } 2>/dev/null; then
        for pause in 02 01 01 01 01 01 02 02 02 02 05 05 05 1 1 1 2 2; do
            [ -e "$start.leader" ] && sleep "0.$pause" || break
        done
        take_part "$3"
    fi
    ;;
esac
