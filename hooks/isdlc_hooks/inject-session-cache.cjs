// isdlc launcher: starts the isdlc that you have installed. `isdlc update` rewrites this file.
// Hooks run outside the client's sandbox, so no file in the project may choose what runs here.
// It takes the arguments of session-hooks.sh. With none, it prints the whole cache.
'use strict';

const { spawnSync } = require('child_process');
const fs = require('fs');
const os = require('os');
const path = require('path');

const root = fs.realpathSync(path.join(__dirname, '../..'));
const state = path.join(os.homedir(), '.local/state/isdlc');

// Returns the command that starts the recorded Python, else `isdlc-cache` from outside the project.
function findIsdlc() {
  const own = path.join(state, 'projects', root.replace(/^(\w):/, '$1'), '.interpreter');
  for (const record of [own, path.join(state, 'interpreter')].filter(fs.existsSync)) {
    const [, python, entry, folders] = fs.readFileSync(record, 'utf8').split('\n');
    if ([python, entry].every(fs.existsSync)) return [python, '-I', '-S', entry, folders];
  }
  const name = process.platform === 'win32' ? 'isdlc-cache.exe' : 'isdlc-cache';
  const folders = [...process.env.PATH.split(path.delimiter), path.join(os.homedir(), '.local/bin')];
  const found = folders.map((folder) => path.join(folder, name)).filter(fs.existsSync);
  const isOutside = (file) => [file, fs.realpathSync(file)].every((f) => !f.startsWith(root + path.sep));
  return found.filter(path.isAbsolute).filter(isOutside).slice(0, 1);
}

// Tells the user and the model at a conversation's start, in the client's format.
function sayStopped(hook) {
  const message = 'isdlc: a hook was stopped before it could answer, so context may be missing.';
  const context = { additionalContext: `# isdlc notice\n${message}` };
  const outputs = hook === 'sessionStart' ? [{ type: 'progress', message }, context]
    : [{ systemMessage: message, hookSpecificOutput: { hookEventName: 'SessionStart', ...context } }];
  outputs.forEach((output) => console.log(JSON.stringify(output)));
}

function main(argv) {
  const cli = argv.slice(0, 2).indexOf('cli') + 1;
  const words = cli ? argv.slice(cli) : ['hook', ...(argv.length ? argv : ['whole'])];
  const env = { ...process.env, PYTHONPATH: undefined, ISDLC_LAUNCHER: '1' };
  const [program, ...rest] = findIsdlc();
  const status = program ? spawnSync(program, [...rest, ...words], { stdio: 'inherit', env }).status : 1;
  if (cli && !program) console.error('isdlc is not installed. Install it, then run: isdlc update');
  if (cli) return status;
  const hook = argv.at(-1);
  if (status === 0 || env.ISDLC_HOOKS === 'off' || !/^(session-?start|BeforeAgent)$/i.test(hook)) return 0;
  const notice = `${root}/.isdlc/not-installed${hook === 'sessionStart' ? '-copilot' : ''}.txt`;
  if (program) sayStopped(hook);
  else if (fs.existsSync(notice)) process.stdout.write(fs.readFileSync(notice));
  return 0;
}

module.exports = { main };
if (require.main === module) process.exitCode = main(process.argv.slice(2)) ?? 1;
