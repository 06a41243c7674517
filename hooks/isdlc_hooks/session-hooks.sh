#!/bin/sh
# isdlc launcher: starts the isdlc that you have installed. `isdlc update` rewrites this file.
# Hooks run outside the client's sandbox, so no file in the project may choose what runs here.
# Usage: session-hooks.sh [--user | --client NAME] HOOK, or session-hooks.sh [--user] cli COMMAND
# shellcheck disable=SC1091,SC2093
unset CDPATH PYTHONPATH notice
root=$(cd "${0%session-hooks.sh}../.." && pwd -P) state=$HOME/.local/state/isdlc
[ "$1 $2" = "--user cli" ] && shift
if [ "$1" = cli ]; then shift; export ISDLC_LAUNCHER=1; else set -- hook "$@"; fi

# First, the Python that `isdlc init` or `update` recorded: for this project, for a worktree's main
# checkout, or for any project. The record is beside this file only if the home cannot be written.
beside=${0%session-hooks.sh}isdlc.local/interpreter main=$root
[ -f "$beside" ] && command -p mkdir -p "$state" 2>/dev/null && [ -w "$state" ] && beside=
[ -f "$root/.git" ] && read -r _ git <"$root/.git" &&
    main=$(cd "$root" && cd -P "$git/../../.." 2>/dev/null && pwd)
for record in "$beside" "$state/projects$root/.interpreter" "$state/projects$main/.interpreter" \
    "$state/interpreter"; do
    [ -f "$record" ] || continue
    { read -r _; read -r python; read -r entry; read -r folders; read -r hooks; } <"$record"
    [ -x "$python" ] && [ -f "$entry" ] || continue
    [ -f "$hooks/launch.sh" ] && . "$hooks/launch.sh"
    exec "$python" -I -S "$entry" "$folders" "$@"
done

# Then `isdlc-cache` on PATH, unless that is inside the project.
[ "$2" = --user ] && root=${CLAUDE_PROJECT_DIR:-$root}
search=$PATH:$HOME/.local/bin IFS=:
for folder in $search; do
    [ -x "$folder/isdlc-cache" ] || continue
    case ":$folder/:$(cd -P "$folder" && pwd)/" in :[!/]* | *":$root/"*) continue ;; esac
    exec "$folder/isdlc-cache" "$@"
done

# Else say so at a conversation's start, if the project has any context to miss.
[ "$1" = hook ] || { echo "isdlc is not installed. Install it, then run: isdlc update" >&2; exit 1; }
[ "$ISDLC_HOOKS" = off ] && exit 0
case ${4:-$2} in
session-start | SessionStart) [ "$COPILOT_PROJECT_DIR" ] || notice=not-installed.txt ;;
sessionStart) notice=not-installed-copilot.txt ;;
# Gemini CLI runs this hook at every prompt, so a folder marks a session that has been told.
BeforeAgent) command -p mkdir "${TMPDIR:-/tmp}/isdlc-told-${GEMINI_SESSION_ID:-$$}" 2>/dev/null &&
    notice=not-installed.txt ;;
esac
[ -f "$root/.isdlc/$notice" ] && command -p cat "$root/.isdlc/$notice"
exit 0
