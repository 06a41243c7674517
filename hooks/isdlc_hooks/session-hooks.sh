#!/bin/sh
# isdlc launcher: starts the recorded Python, else isdlc-cache on PATH, else says that it cannot.
# Usage: session-hooks.sh [--user] HOOK | cli COMMAND. `isdlc update` rewrites this file.
case $0 in */*) root=${0%/*}/../.. ;; *) root=../.. ;; esac
scope=
if [ "$1" = --user ]; then scope=--user root=; shift; fi
if [ "$1" = cli ]; then shift; cli=yes; else set -- hook $scope "$@"; cli=; fi
[ -z "$cli" ] && [ "$ISDLC_HOOKS" = off ] && exit 0

# A clone can bring a record too. Ours has this user's token, or git vouches that it is local.
is_own() {
    key=
    [ -r "$HOME/.local/state/isdlc/key" ] && read -r key <"$HOME/.local/state/isdlc/key"
    [ "$key" ] && [ "$key" = "$token" ] && return
    listed=$(git -C "$1" -c core.fsmonitor=false ls-files -- .isdlc/receipt.json \
        ':(icase).isdlc/local' 2>/dev/null)
    [ "$listed" = .isdlc/receipt.json ]
}

launch() {
    project=$1 record=$2; shift 2
    [ -f "$record" ] || return
    { read -r _; read -r python; read -r entry; read -r folders; read -r hooks; read -r token; } <"$record"
    [ -z "$project" ] || is_own "$project" || return
    was_installed=yes
    [ -x "$python" ] && [ -f "$entry" ] || return
    [ "$cli" ] && exec "$python" -I -S "$entry" "$folders" "$@"
    [ -f "$hooks/shortcut.sh" ] && . "$hooks/shortcut.sh"
    "$python" -I -S "$entry" "$folders" "$@"
    exit 0
}

was_installed=
[ "$root" ] && launch "$root" "$root/.isdlc/local/interpreter" "$@"
# A git worktree borrows the record of its main checkout.
if [ "$root" ] && [ -f "$root/.git" ]; then
    main=$(git -C "$root" rev-parse --path-format=absolute --git-common-dir 2>/dev/null) &&
        launch "$main/.." "$main/../.isdlc/local/interpreter" "$@"
fi
launch "" "$HOME/.claude/isdlc/interpreter" "$@"
unset PYTHONPATH
if program=$(command -v isdlc-cache || command -v "$HOME/.local/bin/isdlc-cache"); then
    [ "$cli" ] && exec "$program" "$@"
    "$program" "$@"
    exit 0
fi
missing='isdlc: no installation found. Install it, then run `isdlc-cache update` here.'
echo "$missing" >&2
# Teammates who never installed it are left in peace.
[ "$root" ] && [ -f "$root/.isdlc/local/interpreter" ] && was_installed=yes
case $was_installed:$* in
yes:hook*session-start)
    printf '{"systemMessage":"%s","hookSpecificOutput":{"hookEventName":"SessionStart","additionalContext":"%s"}}' \
        "$missing" '# isdlc notice\nisdlc cannot run, so no static context, brief or goal is sent. Read the files.'
    ;;
esac
[ -z "$cli" ]
