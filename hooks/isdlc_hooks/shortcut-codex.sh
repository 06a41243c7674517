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
