# Saves Python starts in Codex's hooks. The sh launcher sources this file, and sets its variables.
# A prompt needs Python only if it may name a skill, as in `$review`.
if [ "$hook" = UserPromptSubmit ]; then
    . "$hooks/shortcut-input.sh"
    read_input
    case $input in
    *\$[a-z]*) ;;
    # The prompt's closing quote shows that we have seen all of it.
    *[!\\]\"\}) exit 0 ;;
    esac
    run_python "$@"
    exit 0
fi

# A tool call needs Python only if it has each word of a folder whose instructions are still to
# come. isdlc_hooks/instructions.py keeps the list of those.
if [ "$hook" = PostToolUse ]; then
    . "$hooks/shortcut-input.sh"
    read_input
    call=${input%%\"tool_response\":*}
    session=${call#*\"session_id\":\"} agent=
    case $call in *\"agent_id\":\"*) agent=${call#*\"agent_id\":\"} ;; esac
    pending=.isdlc/local/sent/${session%%\"*}.${agent%%\"*}.pending
    if [ "$call" != "$input" ] && [ -f "$pending" ]; then
        call=${call#*\"cwd\":\"}
        call=/${call#"$PWD"} is_due=
        while read -r words; do
            for word in $words; do
                case $call in
                *[!A-Za-z0-9]"$word"[!A-Za-z0-9]* | *\\[nt]"$word"[!A-Za-z0-9]*) ;;
                *) continue 2 ;;
                esac
            done
            is_due=yes
        done <"$pending"
        [ "$is_due" ] || exit 0
    fi
    run_python "$@"
    exit 0
fi
