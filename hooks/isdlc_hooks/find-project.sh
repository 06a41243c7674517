# Points CLAUDE_PROJECT_DIR at the project that has isdlc, or exits if there is none.
#
# Started in a subfolder or a worktree, Claude Code runs the hooks in the main checkout's
# .claude/settings.local.json, and sets that variable to where it was started. Each of our hooks
# sources this file first. `isdlc update` copies it to the home folder, which no sandbox can write.

# Succeeds if the folder has an install and this settings file, and so chooses its hooks anyway.
has_install() {
    [ -d "$1/.isdlc" ] && [ -f "$1/.claude/$2" ]
}

# Sets $at to the first folder from $1 to the top of its checkout that this user has set up.
# A sandboxed command can plant a launcher in any folder, but it cannot write a record.
climb() {
    at=$1
    until [ -d "$at/.isdlc" ] && [ -f "$HOME/.local/state/isdlc/projects$at/.interpreter" ]; do
        if [ -z "$at" ] || [ -e "$at/.git" ]; then
            has_install "$at" settings.local.json
            return
        fi
        at=${at%/*}
    done
}

# Does the same from the matching folder of the main checkout, if $at is the top of a worktree.
climb_in_main_checkout() {
    [ -f "$at/.git" ] && read -r _ git <"$at/.git" || return
    main=$(cd "$at" && CDPATH= cd -P "$git/../../.." 2>/dev/null && pwd) || return
    climb "$main${start#"$at"}"
}

# Succeeds on a branch whose own settings have an earlier release's hooks, which run as well.
has_other_hooks() {
    { read -r _; read -r version; } 2>/dev/null <"$1/.isdlc/receipt.json"
    case $version in '"version": '[123],*) ;; *) return 1 ;; esac
    command -p grep -qs 'session-start' "$1/.claude/settings.json" &&
        ! command -p grep -qs find-project.sh "$1/.claude/settings.json"
}

start=$CLAUDE_PROJECT_DIR
if has_install "$start" settings.json || has_install "$start" settings.local.json; then
    has_other_hooks "$start" 2>/dev/null && exit 0
else
    start=$(cd -P "$start" && pwd) && { climb "$start" || climb_in_main_checkout; } || exit 0
    export ISDLC_STARTED_IN="$start" CLAUDE_PROJECT_DIR="$at"
fi
