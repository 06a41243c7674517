# Saves Python starts in Gemini CLI's hooks. The sh launcher sources this file, and sets its
# variables. A tool's result needs Python only for a skill, or after a compaction.
if [ "$hook" = AfterTool ]; then
    input=$(cat)
    case $input in
    *'"tool_name":"activate_skill"'*) ;;
    *)
        transcript=${input#*\"transcript_path\":\"}
        grep -qsF 'state_snapshot>' "${transcript%%\"*}"
        [ $? = 1 ] && exit 0
        ;;
    esac
    printf %s "$input" | "$python" -I -S "$entry" "$folders" "$@"
    exit 0
fi
