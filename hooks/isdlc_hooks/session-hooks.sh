#!/bin/sh
# isdlc launcher: starts the recorded Python, else isdlc-cache on PATH, else says that it cannot.
# Usage: session-hooks.sh [--user | --client NAME] HOOK | cli COMMAND.
# `isdlc update` rewrites this file.
case $0 in */*) root=${0%/*}/../.. ;; *) root=../.. ;; esac
scope=
if [ "$1" = --user ]; then scope=--user root=; shift; fi
client= hook=$1
[ "$1" = --client ] && client=$2 hook=$3
if [ "$1" = cli ]; then shift; cli=yes; else set -- hook $scope "$@"; cli=; fi
[ -z "$cli" ] && [ "$ISDLC_HOOKS" = off ] && exit 0

# Shows a problem to the user and the model. Only a hook that starts a conversation does so.
say() {
    for_model="# isdlc notice\\nThis project's static context, briefs and goal are missing. Read the files."
    case $hook in
    session-start | SessionStart | BeforeAgent)
        printf '{"systemMessage":"%s","hookSpecificOutput":{"hookEventName":"SessionStart","additionalContext":"%s"}}' "$1" "$for_model"
        ;;
    sessionStart)
        printf '{"type":"progress","message":"%s"}\n{"additionalContext":"%s"}' "$1" "$for_model"
        ;;
    esac
}

# Copilot CLI also runs Claude Code's hooks, and drops what they print at a start.
if [ "$COPILOT_PROJECT_DIR" ] && [ -z "$cli$client" ]; then
    [ "$hook" = session-start ] && [ ! -f "$root/.github/hooks/isdlc.json" ] && hook=sessionStart &&
        say 'isdlc: not set up for Copilot CLI, so no context is sent. Run `isdlc-cache init --client copilot`.'
    exit 0
fi

# A record names a program to run, and a cloned repository could contain one. So we use it only
# if it has this user's token, or if git tracks the receipt but nothing in .isdlc/local.
is_own() {
    key=
    [ -r "$HOME/.local/state/isdlc/key" ] && read -r key <"$HOME/.local/state/isdlc/key"
    [ "$key" ] && [ "$key" = "$token" ] && return
    listed=$(git -C "$1" -c core.fsmonitor=false ls-files -- .isdlc/receipt.json \
        ':(icase).isdlc/local' 2>/dev/null)
    [ "$listed" = .isdlc/receipt.json ]
}

# Runs the Python that a record names, and exits. Returns if the record cannot be used.
# The shortcut file uses $python, $entry, $folders and $hook to skip Python where it can.
launch() {
    project=$1 record=$2; shift 2
    [ -f "$record" ] || return
    { read -r _; read -r python; read -r entry; read -r folders; read -r hooks; read -r token; } <"$record"
    [ -z "$project" ] || is_own "$project" || return
    was_installed=yes
    [ -x "$python" ] && [ -f "$entry" ] || return
    [ "$cli" ] && exec "$python" -I -S "$entry" "$folders" "$@"
    shortcut=$hooks/shortcut${client:+-$client}.sh
    [ -f "$shortcut" ] && . "$shortcut"
    "$python" -I -S "$entry" "$folders" "$@" || say "$stopped"
    exit 0
}

stopped='isdlc: a hook was stopped before it could answer, so context may be missing.'
was_installed=
[ "$root" ] && launch "$root" "$root/.isdlc/local/interpreter" "$@"
# A git worktree uses the record of its main checkout.
if [ "$root" ] && [ -f "$root/.git" ]; then
    main=$(git -C "$root" rev-parse --path-format=absolute --git-common-dir 2>/dev/null) &&
        launch "$main/.." "$main/../.isdlc/local/interpreter" "$@"
fi
launch "" "$HOME/.claude/isdlc/interpreter" "$@"
unset PYTHONPATH
if program=$(command -v isdlc-cache || command -v "$HOME/.local/bin/isdlc-cache"); then
    [ "$cli" ] && exec "$program" "$@"
    "$program" "$@" || say "$stopped"
    exit 0
fi
missing='isdlc: no installation found. Install it, then run `isdlc-cache update` here.'
# Some clients would show this after every prompt and tool.
[ "$client" ] || echo "$missing" >&2
# Say nothing more to a teammate who has never installed isdlc.
[ "$root" ] && [ -f "$root/.isdlc/local/interpreter" ] && was_installed=yes
[ "$was_installed" ] && say "$missing"
[ -z "$cli" ]
