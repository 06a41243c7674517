# Saves Python starts in Codex's hooks. The sh launcher sources this file, and sets its variables.
# A prompt needs Python only if it may name a skill, as in `$review`.
if [ "$hook" = UserPromptSubmit ]; then
    input=$(cat)
    case $input in
    *\$[a-z]*) printf %s "$input" | "$python" -I -S "$entry" "$folders" "$@" ;;
    esac
    exit 0
fi
