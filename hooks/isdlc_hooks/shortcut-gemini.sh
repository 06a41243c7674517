# Saves Python starts in Gemini CLI's hooks. The sh launcher sources this file, and sets its
# variables. A tool's result needs Python only for a skill, or after a compaction.
if [ "$hook" = AfterTool ]; then
    . "$hooks/shortcut-input.sh"
    if read_input; then
        case $input in
        *'"tool_name":"activate_skill"'*) ;;
        *)
            transcript=${input#*\"transcript_path\":\"}
            grep -qsF 'state_snapshot>' "${transcript%%\"*}"
            [ $? = 1 ] && exit 0
            ;;
        esac
    fi
    run_python "$@"
    exit 0
fi
