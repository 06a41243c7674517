"""The commands of our hooks in Codex, which must find the project's root for themselves.

Codex runs a hook where it was started, in the user's shell, and names no project folder. A
sandboxed command can plant `.git`, `.isdlc` or a launcher in any subfolder, so none of these marks
the root. The command goes up to the first folder that has both a launcher and a record in the home
folder. In a fresh clone there is no record, and it takes the outermost launcher. A folder that
everyone can write, such as /tmp, never counts.
"""

from isdlc_cache.project import launchers

_FROM_ANY_FOLDER = {
    "sh": "/bin/sh -c 'root=/; cd -P .; until [ -f {script} ] && [ ! -k . ] && root=$PWD"
    ' && [ -f "$HOME/{records}$PWD/.interpreter" ] || [ . -ef .. ]; do cd .. || break; done;'
    ' cd "$root" && /bin/sh {script} {arguments}; exit 0\'',
    "node": 'node -e "let root; for (let at = process.cwd(); ; at = path.dirname(at)) {{'
    " if (fs.existsSync(at + '/{script}') && (fs.statSync(at).mode & 512) == 0) {{ root = at;"
    " if (fs.existsSync(path.join(os.homedir(), '{records}', at.replace(':', ''), '.interpreter')))"
    " break }} if (at == path.dirname(at)) break }} if (root) {{ process.chdir(root);"
    " require(path.resolve('{script}')).main(process.argv.slice(1)) }}\" -- {arguments}",
}


def hook_command(runtime: str, arguments: str) -> str:
    script, records = launchers.script(runtime, "codex"), f"{launchers.STATE_FOLDER}/projects"
    return _FROM_ANY_FOLDER[runtime].format(script=script, records=records, arguments=arguments)
