#!/bin/sh
# isdlc launcher: starts the recorded Python, else isdlc-cache on PATH, else does nothing.
# Usage: session-hooks.sh [--user] HOOK | cli COMMAND. `isdlc update` rewrites this file.
case $0 in */*) root=${0%/*}/../.. ;; *) root=../.. ;; esac
scope=
if [ "$1" = --user ]; then scope=--user root=; shift; fi
if [ "$1" = cli ]; then shift; cli=yes; else set -- hook $scope "$@"; cli=; fi
[ -z "$cli" ] && [ "$ISDLC_HOOKS" = off ] && exit 0

launch() {
    record=$1; shift
    [ -f "$record" ] || return
    { read -r _; read -r python; read -r entry; read -r folders; read -r hooks; } <"$record"
    [ -x "$python" ] && [ -f "$entry" ] || return
    [ "$cli" ] && exec "$python" -I -S "$entry" "$folders" "$@"
    [ -f "$hooks/shortcut.sh" ] && . "$hooks/shortcut.sh"
    "$python" -I -S "$entry" "$folders" "$@"
    exit 0
}

[ "$root" ] && launch "$root/.isdlc/local/interpreter" "$@"
# A git worktree borrows the record of its main checkout.
[ "$root" ] && [ -f "$root/.git" ] &&
    launch "$(git -C "$root" rev-parse --git-common-dir 2>/dev/null)/../.isdlc/local/interpreter" "$@"
launch "$HOME/.claude/isdlc/interpreter" "$@"

unset PYTHONPATH
if program=$(command -v isdlc-cache || command -v "$HOME/.local/bin/isdlc-cache"); then
    [ "$cli" ] && exec "$program" "$@"
    "$program" "$@"
    exit 0
fi
echo "isdlc: no installation found. Install it, then run \`isdlc-cache update\` here." >&2
[ -z "$cli" ]
