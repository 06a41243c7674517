#!/bin/sh
# isdlc launcher: starts the recorded Python, else isdlc-cache on PATH, else says that it cannot.
# Usage: session-hooks.sh [--user | --client NAME] HOOK | cli COMMAND.
# `isdlc update` rewrites this file.
#
# Hooks run outside the client's sandbox. So nothing that a sandboxed command can write, which is
# most of the project, may choose the program that runs here.
case $0 in */*) here=${0%/*} ;; *) here=. ;; esac
state=$HOME/.local/state/isdlc start=$PWD scope= root=
if [ "$1" = --user ]; then
    scope=--user
    shift
else
    CDPATH= cd "$here/../.." && cd -P . && root=$PWD
    cd "$start"
fi
client= hook=$1
[ "$1" = --client ] && client=$2 hook=$3
if [ "$1" = cli ]; then shift; cli=yes; else set -- hook $scope "$@"; cli=; fi
[ -z "$cli" ] && [ "$ISDLC_HOOKS" = off ] && exit 0

# Git Bash would turn a text such as "/api/users fails" into a Windows path.
case "$1 $2" in
"session start" | "session task" | "session note" | "workflow start")
    export MSYS_NO_PATHCONV=1 MSYS2_ARG_CONV_EXCL='*'
    ;;
esac

# Shows a problem to the user and the model. Only a hook that starts a conversation does so.
say() {
    listed=
    for file in docs/isdlc/constitution.md .isdlc/constitution.md CONSTITUTION.md \
        docs/constitution.md .specify/memory/constitution.md .kiro/steering memory-bank \
        agent-os/standards .planning/PROJECT.md session-context/CLAUDE-soul-purpose.md; do
        [ -e "${root:-.}/$file" ] && listed="$listed$file, "
    done
    for_model="# isdlc notice\\nThis project's static context was not sent. Before you work, read these from its root: ${listed}any file that .isdlc/isdlc.toml or your instructions name."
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

# Runs the Python that a record names, and exits. Returns if the record cannot be used.
# The shortcut file uses $python, $entry, $folders, $hooks and $hook to skip Python where it can.
launch() {
    record=$1; shift
    [ -f "$record" ] || return
    { read -r _; read -r python; read -r entry; read -r folders; read -r hooks; } <"$record"
    [ -x "$python" ] && [ -f "$entry" ] || return
    [ "$cli" ] && exec "$python" -I -S "$entry" "$folders" "$@"
    shortcut=$hooks/shortcut${client:+-$client}.sh
    [ -f "$shortcut" ] && . "$shortcut"
    "$python" -I -S "$entry" "$folders" "$@" || say "$stopped"
    exit 0
}

can_write_home() {
    [ "$HOME" ] && command -p mkdir -p "$state" 2>/dev/null && [ -w "$state" ]
}

# Prints the main checkout of this git worktree, if that checkout knows of it.
main_checkout() {
    read -r _ folder <"$root/.git" && cd "$root" && CDPATH= cd -P "$folder" &&
        read -r worktree <gitdir && [ "$worktree" -ef "$root/.git" ] && cd ../../.. && pwd
}

# Succeeds for an entry of PATH that is relative or inside the project, such as .venv/bin.
is_in_project() {
    case $1 in /*) above=$1 ;; *) return ;; esac
    while [ "$above" ]; do
        [ "$above" -ef "${root:-$CLAUDE_PROJECT_DIR}" ] && [ ! "$above" -ef "$HOME" ] && return
        above=${above%/*}
    done
    return 1
}

stopped='isdlc: a hook was stopped before it could answer, so context may be missing.'
if [ "$root" ]; then
    beside=$here/isdlc.local/interpreter
    [ -f "$beside" ] && ! can_write_home && launch "$beside" "$@"
    launch "$state/projects$root/.interpreter" "$@"
    [ -f "$root/.git" ] && main=$(main_checkout 2>/dev/null) &&
        launch "$state/projects$main/.interpreter" "$@"
fi
launch "$HOME/.claude/isdlc/interpreter" "$@"

remaining=$PATH:$HOME/.local/bin:
while [ "$remaining" ]; do
    folder=${remaining%%:*} remaining=${remaining#*:}
    [ -f "$folder/isdlc-cache" ] && [ -x "$folder/isdlc-cache" ] || continue
    [ -z "$cli" ] && is_in_project "$folder" && continue
    unset PYTHONPATH
    [ "$cli" ] && exec "$folder/isdlc-cache" "$@"
    "$folder/isdlc-cache" "$@" || say "$stopped"
    exit 0
done
# The installation that last set up any project serves one that was moved or copied.
launch "$state/interpreter" "$@"

missing='isdlc: no installation found. It is not on PyPI: get its source folder from whoever set up this project, run `uv tool install PATH-TO-ISDLC-SOURCE`, then `isdlc-cache update` here.'
if [ "$cli" ]; then
    echo "$missing" >&2
    exit 1
fi
# Gemini CLI runs this hook at every prompt, so an empty file marks a session that has been told.
if [ "$hook" = BeforeAgent ] && [ "$GEMINI_SESSION_ID" ]; then
    told=${TMPDIR:-/tmp}/isdlc-told-$GEMINI_SESSION_ID
    [ -e "$told" ] && exit 0
    set -C
    { true >"$told"; } 2>/dev/null
fi
say "$missing"
exit 0
