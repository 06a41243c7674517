// isdlc launcher: starts the recorded Python, else isdlc-cache on PATH, else says that it cannot.
// Usage: inject-session-cache.cjs [--user | --client NAME] HOOK | cli COMMAND. With no argument it
// prints the whole cache. `isdlc update` rewrites this file.
'use strict';

const { spawnSync } = require('child_process');
const fs = require('fs');
const os = require('os');
const path = require('path');

const RECORD = '.isdlc/local/interpreter';
const USER_RECORD = path.join(os.homedir(), '.claude/isdlc/interpreter');
const MISSING = 'isdlc: no installation found. Install it, then run `isdlc-cache update` here.';
const STOPPED = 'isdlc: a hook was stopped before it could answer, so context may be missing.';
const NOT_SET_UP =
  'isdlc: not set up for Copilot CLI, so no context is sent. Run `isdlc-cache init --client copilot`.';
const STARTS = ['session-start', 'SessionStart', 'BeforeAgent', 'sessionStart'];
const FOR_MODEL = "# isdlc notice\nThis project's static context or its goal may be missing. Read the files.";

const lines = (file) => (fs.existsSync(file) ? fs.readFileSync(file, 'utf8').split('\n') : []);
const git = (root, ...words) =>
  `${spawnSync('git', ['-C', root, '-c', 'core.fsmonitor=false', ...words]).stdout ?? ''}`.trim();

// A record names a program to run, and a cloned repository could contain one. So we use it only
// if it has this user's token, or if git tracks the receipt but nothing in .isdlc/local.
function isOwn(project, token) {
  const [key] = lines(path.join(os.homedir(), '.local/state/isdlc/key'));
  if (key && key === token) return true;
  const receipt = '.isdlc/receipt.json';
  return git(project, 'ls-files', '--', receipt, ':(icase).isdlc/local') === receipt;
}

function recorded(project) {
  const [, python, entry, folders, , token] = lines(project ? path.join(project, RECORD) : USER_RECORD);
  if (!folders || !fs.existsSync(entry) || (project && !isOwn(project, token))) return [];
  return [[python, '-I', '-S', entry, folders]];
}

function say(notice, hook) {
  if (hook === 'sessionStart') {
    console.log(JSON.stringify({ type: 'progress', message: notice }));
    return console.log(JSON.stringify({ additionalContext: FOR_MODEL }));
  }
  const hookSpecificOutput = { hookEventName: 'SessionStart', additionalContext: FOR_MODEL };
  console.log(JSON.stringify({ systemMessage: notice, hookSpecificOutput }));
}

// Yields the commands that may start isdlc, the fastest first.
function* candidates(root) {
  if (root) {
    yield* recorded(root);
    // A git worktree uses the record of its main checkout.
    const common = git(root, 'rev-parse', '--git-common-dir');
    if (common) yield* recorded(path.resolve(root, common, '..'));
  }
  yield* recorded();
  yield ['isdlc-cache'];
  yield [path.join(os.homedir(), '.local/bin/isdlc-cache')];
}

function main(argv) {
  const scope = argv[0] === '--user' ? [argv.shift()] : [];
  const isCli = argv[0] === 'cli';
  if (!isCli && process.env.ISDLC_HOOKS === 'off') return 0;
  const words = isCli ? argv.slice(1) : ['hook', ...scope, ...(argv.length ? argv : ['whole'])];
  const options = { stdio: 'inherit', env: { ...process.env, PYTHONPATH: undefined } };
  const root = !scope.length && path.join(__dirname, '../..');
  const hook = argv.at(-1);
  const isStatus = !isCli && STARTS.includes(hook);
  const namesClient = argv[0] === '--client';
  // Copilot CLI also runs Claude Code's hooks, and drops what they print at a start.
  if (process.env.COPILOT_PROJECT_DIR && !isCli && !namesClient) {
    const isSetUp = fs.existsSync(path.join(root || '.', '.github/hooks/isdlc.json'));
    if (isStatus && !isSetUp) say(NOT_SET_UP, 'sessionStart');
    return 0;
  }
  for (const [program, ...rest] of candidates(root)) {
    const result = spawnSync(program, [...rest, ...words], options);
    if (result.error) continue;
    if (result.status !== 0 && (isStatus || argv[0] === 'part')) say(STOPPED, hook);
    return isCli ? (result.status ?? 1) : 0;
  }
  // Some clients would show this after every prompt and tool.
  if (!namesClient) console.error(MISSING);
  // Say nothing more to a teammate who has never installed isdlc.
  if (isStatus && fs.existsSync(root ? path.join(root, RECORD) : USER_RECORD)) say(MISSING, hook);
  return isCli ? 1 : 0;
}

module.exports = { main };

if (require.main === module) {
  try {
    process.exitCode = main(process.argv.slice(2));
  } catch (error) {
    console.error(`isdlc: ${error.message}`);
    process.exitCode = process.argv.includes('cli') ? 1 : 0;
  }
}
