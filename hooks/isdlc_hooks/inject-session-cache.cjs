// isdlc launcher: starts the recorded Python, else isdlc-cache on PATH, else says that it cannot.
// Usage: inject-session-cache.cjs [--user | --client NAME] HOOK | cli COMMAND. With no argument it
// prints the whole cache. `isdlc update` rewrites this file.
//
// Hooks run outside the client's sandbox. So nothing that a sandboxed command can write, which is
// most of the project, may choose the program that runs here.
'use strict';

const { spawnSync } = require('child_process');
const fs = require('fs');
const os = require('os');
const path = require('path');

const STATE = path.join(os.homedir(), '.local/state/isdlc');
const PROGRAM = process.platform === 'win32' ? 'isdlc-cache.exe' : 'isdlc-cache';
const MISSING =
  'isdlc: no installation found. It is not on PyPI: get its source folder from whoever set up this' +
  ' project, run `uv tool install PATH-TO-ISDLC-SOURCE`, then `isdlc-cache update` here.';
const STOPPED = 'isdlc: a hook was stopped before it could answer, so context may be missing.';
const NOT_SET_UP =
  'isdlc: not set up for Copilot CLI, so no context is sent. Run `isdlc-cache init --client copilot`.';
const STARTS = ['session-start', 'SessionStart', 'BeforeAgent', 'sessionStart'];
const FILES_TO_READ = `docs/isdlc/constitution.md .isdlc/constitution.md CONSTITUTION.md
  docs/constitution.md .specify/memory/constitution.md .kiro/steering memory-bank
  agent-os/standards .planning/PROJECT.md session-context/CLAUDE-soul-purpose.md`.split(/\s+/);

const real = (file) => fs.realpathSync(file);
const read = (file) => fs.readFileSync(file, 'utf8');

// Returns the function's result, or undefined if a file is missing or cannot be written.
function attempt(work) {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function recorded(record) {
  const [, python, entry, folders] = attempt(() => read(record).split('\n')) ?? [];
  return folders && fs.existsSync(entry) ? [[python, '-I', '-S', entry, folders]] : [];
}

function recordOf(project) {
  const place = real(project).replace(/^([A-Z]):/i, (_, drive) => drive.toLowerCase());
  return path.join(STATE, 'projects', place, '.interpreter');
}

function canWriteHome() {
  fs.mkdirSync(STATE, { recursive: true });
  fs.accessSync(STATE, fs.constants.W_OK);
  return Boolean(process.env.HOME) || process.platform === 'win32';
}

// Returns the main checkout of this git worktree, if that checkout knows of it.
function mainCheckout(root) {
  const link = path.join(root, '.git');
  const folder = path.resolve(root, read(link).replace('gitdir:', '').trim());
  const worktree = path.resolve(folder, read(path.join(folder, 'gitdir')).trim());
  return real(worktree) === real(link) && path.resolve(folder, '../../..');
}

// Is true for an entry of PATH that is relative or inside the project, such as .venv/bin.
function isInProject(folder, project) {
  if (!path.isAbsolute(folder)) return true;
  if (!project || real(project) === attempt(() => real(os.homedir()))) return false;
  for (let above = folder; above !== path.dirname(above); above = path.dirname(above)) {
    if (real(above) === real(project)) return true;
  }
  return false;
}

// Yields the commands that may start isdlc, this project's own first.
function* candidates(root, isCli) {
  if (root) {
    const beside = path.join(__dirname, 'isdlc.local/interpreter');
    if (fs.existsSync(beside) && !attempt(canWriteHome)) yield* recorded(beside);
    yield* recorded(recordOf(root));
    const main = attempt(() => mainCheckout(root));
    if (main) yield* recorded(recordOf(main));
  }
  yield* recorded(path.join(os.homedir(), '.claude/isdlc/interpreter'));
  const folders = (process.env.PATH ?? '').split(path.delimiter);
  for (const folder of [...folders, path.join(os.homedir(), '.local/bin')]) {
    const program = path.resolve(folder, PROGRAM);
    if (!fs.existsSync(program)) continue;
    if (isCli || !isInProject(folder, root || process.env.CLAUDE_PROJECT_DIR)) yield [program];
  }
  // The installation that last set up any project serves one that was moved or copied.
  yield* recorded(path.join(STATE, 'interpreter'));
}

function say(notice, hook, root) {
  const listed = FILES_TO_READ.filter((file) => fs.existsSync(path.join(root || '.', file)));
  const additionalContext =
    "# isdlc notice\nThis project's static context was not sent. Before you work, read these from" +
    ` its root: ${[...listed, 'any file that .isdlc/isdlc.toml or your instructions name'].join(', ')}.`;
  if (hook === 'sessionStart') {
    console.log(JSON.stringify({ type: 'progress', message: notice }));
    return console.log(JSON.stringify({ additionalContext }));
  }
  const hookSpecificOutput = { hookEventName: 'SessionStart', additionalContext };
  console.log(JSON.stringify({ systemMessage: notice, hookSpecificOutput }));
}

// Gemini CLI runs its hook at every prompt, so an empty file marks a session that has been told.
function wasTold(hook) {
  if (hook !== 'BeforeAgent' || !process.env.GEMINI_SESSION_ID) return false;
  const mark = path.join(os.tmpdir(), `isdlc-told-${process.env.GEMINI_SESSION_ID}`);
  if (fs.existsSync(mark)) return true;
  attempt(() => fs.writeFileSync(mark, '', { flag: 'wx' }));
  return false;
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
    if (isStatus && !isSetUp) say(NOT_SET_UP, 'sessionStart', root);
    return 0;
  }
  for (const [program, ...rest] of candidates(root, isCli)) {
    const result = spawnSync(program, [...rest, ...words], options);
    if (result.error) continue;
    if (result.status !== 0 && (isStatus || argv[0] === 'part')) say(STOPPED, hook, root);
    return isCli ? (result.status ?? 1) : 0;
  }
  if (isCli) console.error(MISSING);
  if (isStatus && !wasTold(hook)) say(MISSING, hook, root);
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
