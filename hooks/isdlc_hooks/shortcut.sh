# Part of the Claude Code adapter. The sh launcher sources it before it starts Python, with the
# hook's arguments in "$@". It spares the Python starts that would add nothing: of the capped
# hooks of one occasion, one leads and runs Python, and the rest print what it lays out (see
# batches.py). Whenever this file does not exit, Python does the whole job.

# Sets $value to a string field of the input.
field() {
    value=
    case $input in *"\"$1\":"*) ;; *) return ;; esac
    # Each is looked for from the end at which it stands, as the middle can be long.
    case $1 in
    tool_use_id) value=${input##*"\"$1\":"} ;;
    *) value=${input#*"\"$1\":"} ;;
    esac
    value=${value#*\"}
    value=${value%%\"*}
}

run_python() {
    printf %s "$input" | "$python" -I -S "$entry" "$folders" "$@"
}

# For a Python that was killed, or that a slow disk kept from saying anything in time.
say_failed() {
    field hook_event_name
    printf '{"systemMessage":"%s","hookSpecificOutput":{"hookEventName":"%s","additionalContext":"%s"}}' \
        'isdlc: a hook was stopped before it could answer, so context may be missing. Use /clear to try again.' \
        "${value:-SessionStart}" \
        "# isdlc notice\\nSome of this project's static context or its goal may be missing. For what you need, run \`sh .claude/hooks/session-hooks.sh cli\` with \`cache show SECTION\`, \`cache brief AGENT\` or \`session status\`."
}

take_output() {
    [ -L "$batch" ] && return
    # With noclobber, creating the mark is an atomic claim and also reads the clock.
    { true >"$batch/$hook.taken"; } 2>/dev/null || return
    [ "$batch/expires" -nt "$batch/$hook.taken" ] || return
    [ -f "$batch/$hook" ] && exec cat "$batch/$hook"
    exit 0
}

# The leader holds a pipe open, so the others sleep until it exits, however it does.
lead() {
    if [ "$OS" != Windows_NT ] && { [ -p "$pipe" ] || mkfifo "$pipe"; } 2>/dev/null; then
        exec 3<>"$pipe"
        # Written last, so that it also says that the pipe is held.
        { echo "$hook" >>"$mark"; } 2>/dev/null
    fi
    export ISDLC_LEAD_MARK="$mark"
    run_python "$@" || say_failed
    exit 0
}

await_leader() {
    for pause in 005 01 01 02 02 05 05 1 1 2 2 2 5 5 5; do
        if [ -s "$mark" ]; then
            # Opening it both ways first keeps the second open from blocking once the leader is gone.
            [ -p "$pipe" ] && { { exec 4>&-; read -r _; } <"$pipe"; } 2>/dev/null 4<>"$pipe"
            return
        fi
        [ -e "$mark" ] && sleep "0.$pause" || return
    done
}

# Sets $batch to the folder that wire.py names for this occasion, if the shell can use it.
name_batch() {
    home=$CLAUDE_PROJECT_DIR/.isdlc
    [ "$CLAUDE_PROJECT_DIR" ] && [ -d "$home" ] || return
    # A clone can aim a link anywhere.
    [ -L "$home" ] || [ -L "$home/local" ] || [ -L "$home/local/starts" ] && return 1
    field session_id
    [ "$value" ] || return
    batch=$value.$1.$CLAUDE_PID
    for key in source agent_id prompt_id tool_use_id; do
        field $key
        batch=$batch.$value
    done
    case $batch in *[!0-9A-Za-z_.-]* | *.*.*.*.*.*.*.*) return 1 ;; esac
    batch=$home/local/starts/$batch
    [ -d "$home/local/starts" ] || mkdir -p "$home/local/starts" 2>/dev/null
}

share() {
    family=$1; shift
    hook=$2${3:+ $3}
    if name_batch "$family"; then
        set -C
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
    # In a worktree the goal is another, and Python finds it.
    [ "$CLAUDE_PROJECT_DIR" ] && [ . -ef "$CLAUDE_PROJECT_DIR" ] && [ -d .isdlc ] &&
        [ ! -e session-context ] && [ ! -e .claude/session-lifecycle.local.md ]
}

input=
case $2 in
part | session-start)
    # This input is short, and reading it here spares a process.
    while IFS= read -r line || [ "$line" ]; do input=$input$line; done
    share part "$@"
    ;;
subagent | command)
    input=$(cat)
    share "$2" "$@"
    ;;
stop | pre-compact)
    has_no_goal && exit 0
    ;;
esac
