# Reads a hook's input for the shortcut files, and passes it on to Python.
#
# A client may leave stdin open and write no final newline, so `cat` and `read` could wait forever.
# We look only at what one read returns. Python reads any rest, and stops at the end of the JSON.

# Sets $input, given the family of hooks if any. Fails if it is plainly not the whole input.
read_input() {
    # PATH may list a folder that a sandboxed command can write, so the system's tools come first.
    user_path=$PATH PATH=/usr/bin:/bin:$PATH
    [ -t 0 ] && exec </dev/null
    if [ "$1" = part ] && [ "$BASH_VERSION" ]; then
        # A start's input is short and flat, and bash can read up to its end without a process.
        IFS= read -r -d '}' input && input=$input}
    else
        # Loading a locale would be a fifth of the cost of so small a program.
        input=$(LC_ALL=C dd bs=65536 count=1 2>/dev/null)
    fi
    case $input in *\}) ;; *) return 1 ;; esac
}

# Runs Python on $input and the rest of stdin. Nothing waits for `cat`, which ends with stdin.
run_python() {
    {
        { printf %s "$input"; cat <&5 & } 2>/dev/null 3>&- |
            PATH=$user_path "$python" -I -S "$entry" "$folders" "$@"
    } 5<&0
}
