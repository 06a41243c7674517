# Part of the Codex adapter, sourced by the sh launcher: only a prompt that may name a skill needs
# Python.
if [ "$hook" = UserPromptSubmit ]; then
    input=$(cat)
    case $input in
    *\$[a-z]*) printf %s "$input" | "$python" -I -S "$entry" "$folders" "$@" ;;
    esac
    exit 0
fi
