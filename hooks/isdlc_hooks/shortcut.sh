# Saves Python starts in Claude Code's hooks. `launch.sh` sources this file before it starts Python,
# with the hook's arguments in "$@".
#
# Claude Code limits a hook to 10,000 characters, so we register several for one event. One of
# them, the leader, runs Python, which saves every hook's output (see clients/claude/batches.py).
# The others wait and print theirs. If this file does not exit, the launcher runs Python as usual.

# Sets $value to a string field of the input.
field() {
    value=
    case $input in *"\"$1\":"*) ;; *) return ;; esac
    # The middle of the input can be long, so search from the end that the field is nearer to.
    case $1 in
    tool_use_id) value=${input##*"\"$1\":"} ;;
    *) value=${input#*"\"$1\":"} ;;
    esac
    value=${value#*\"}
    value=${value%%\"*}
}

# Tells the user and the model that Python was killed or ran out of time.
say_failed() {
    field hook_event_name
    printf '{"systemMessage":"%s","hookSpecificOutput":{"hookEventName":"%s","additionalContext":"%s"}}' \
        'isdlc: a hook was stopped before it could answer, so context may be missing. The model was told how to fetch it.' \
        "${value:-SessionStart}" \
        "# isdlc notice\\nSome of this project's static context or its goal may be missing. For what you need, run \`isdlc-agent\` with \`cache show SECTION\`, \`cache brief AGENT\` or \`session status\`."
}

# Prints this hook's saved output and exits. Returns if there is none, or if it has expired.
take_output() {
    [ -e "$briefed" ] && exit 0
    [ -L "$batch" ] && return
    # With noclobber, only one hook can create this file. Its time also tells us the current time.
    { true >"$batch/$hook.taken"; } 2>/dev/null || return
    [ "$batch/expires" -nt "$batch/$hook.taken" ] || return
    [ -f "$batch/$hook" ] && LC_ALL=C exec cat "$batch/$hook"
    exit 0
}

# Most subagents have their brief in their prompt, and then no hook has anything to say. The brief's
# hook has left a note (see project/conversations.py). Takes it, and marks the subagent as briefed.
claim_call() {
    field agent_type
    [ -L "$sent" ] || [ -e "$sent/$session.$agent_id" ] && return 1
    for note in "$sent/$session.call".*."$value"; do
        [ "$note" -nt "$mark" ] && mv "$note" "$sent/$session.$agent_id" &&
            true >"$briefed" && return
    done 2>/dev/null
    return 1
}

# Runs Python as the leader. It holds a pipe open, so the others wake when it exits or is killed.
lead() {
    if [ "$OS" != Windows_NT ] && { [ -p "$pipe" ] || mkfifo "$pipe"; } 2>/dev/null; then
        exec 3<>"$pipe"
        # The name is written last, so a mark that is not empty means that the pipe is open.
        { echo "$hook" >>"$mark"; } 2>/dev/null
    fi
    [ "$briefed" ] && claim_call && exit 0
    export ISDLC_LEAD_MARK="$mark"
    run_python "$@" || say_failed
    exit 0
}

# Waits for the leader to open its pipe, and then for it to exit.
await_leader() {
    for pause in 005 01 01 02 02 05 05 1 1 2 2 2 5 5 5; do
        if [ -s "$mark" ]; then
            # Opening it both ways first keeps the second open from blocking once the leader is gone.
            [ -p "$pipe" ] && { { exec 4>&-; read -r _; } <"$pipe"; } 2>/dev/null 4<>"$pipe"
            return
        fi
        [ -e "$mark" ] && LC_ALL=C sleep "0.$pause" || return
    done
}

# Sets $batch to the folder that batches.py uses for this event. Fails if that is not safe.
name_batch() {
    home=$CLAUDE_PROJECT_DIR/.isdlc
    [ "$CLAUDE_PROJECT_DIR" ] && [ -d "$home" ] || return
    # A link in a cloned repository could point anywhere.
    [ -L "$home" ] || [ -L "$home/local" ] || [ -L "$home/local/starts" ] && return 1
    field session_id
    [ "$value" ] || return
    session=$value batch=$value.$1.$CLAUDE_PID
    for key in source agent_id prompt_id tool_use_id; do
        field $key
        [ $key = agent_id ] && agent_id=$value
        batch=$batch.$value
    done
    case $batch in *[!0-9A-Za-z_.-]* | *.*.*.*.*.*.*.*) return 1 ;; esac
    batch=$home/local/starts/$batch
    [ -d "$home/local/starts" ] || mkdir -p "$home/local/starts" 2>/dev/null
}

# Prints this hook's output and exits, as the leader or after waiting for one.
share() {
    family=$1; shift
    hook=$2${3:+ $3}
    . "$hooks/shortcut-input.sh"
    if read_input "$family" && name_batch "$family"; then
        set -C
        sent=$home/local/sent briefed=
        [ "$family" = subagent ] && [ "$agent_id" ] && briefed=$sent/$session.briefed.$agent_id
        # The second turn is for a leader that was killed.
        for turn in 1 2; do
            mark=$batch.lead$turn pipe=$batch.pipe$turn
            take_output
            [ -L "$mark" ] || [ -L "$pipe" ] && break
            { true >"$mark"; } 2>/dev/null && lead "$@"
            await_leader
        done
        take_output
    fi
    run_python "$@" || say_failed
    exit 0
}

has_no_goal() {
    root=$CLAUDE_PROJECT_DIR
    # A worktree has its own goal, which only Python can find.
    [ . -ef "$root" ] || { [ -d "$root/.git" ] && [ ! -e "$root/.git/worktrees" ]; } || return
    [ -d "$root/.isdlc" ] && [ ! -e "$root/session-context" ] &&
        [ ! -e "$root/.claude/session-lifecycle.local.md" ]
}

case $2 in
part | session-start) share part "$@" ;;
subagent | command) share "$2" "$@" ;;
stop | pre-compact) has_no_goal && exit 0 ;;
esac
