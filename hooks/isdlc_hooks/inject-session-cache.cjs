// isdlc launcher: starts the recorded Python, else isdlc-cache on PATH, else does nothing.
// Usage: inject-session-cache.cjs [--user] HOOK | cli COMMAND. With no argument it prints the
// whole cache. `isdlc update` rewrites this file.
'use strict';

const { spawnSync } = require('child_process');
const fs = require('fs');
const os = require('os');
const path = require('path');

const RECORD = '.isdlc/local/interpreter';

function recorded(record) {
  if (!fs.existsSync(record)) return [];
  const [, python, entry, folders] = fs.readFileSync(record, 'utf8').split('\n');
  return folders && fs.existsSync(entry) ? [[python, '-I', '-S', entry, folders]] : [];
}

function* candidates(root) {
  if (root) {
    yield* recorded(path.join(root, RECORD));
    // A git worktree borrows the record of its main checkout.
    const git = spawnSync('git', ['-C', root, 'rev-parse', '--git-common-dir']);
    if (git.status === 0) yield* recorded(path.resolve(root, `${git.stdout}`.trim(), '..', RECORD));
  }
  yield* recorded(path.join(os.homedir(), '.claude/isdlc/interpreter'));
  yield ['isdlc-cache'];
  yield [path.join(os.homedir(), '.local/bin/isdlc-cache')];
}

function main(argv) {
  const scope = argv[0] === '--user' ? [argv.shift()] : [];
  const isCli = argv[0] === 'cli';
  if (!isCli && process.env.ISDLC_HOOKS === 'off') return 0;
  const words = isCli ? argv.slice(1) : ['hook', ...scope, ...(argv.length ? argv : ['whole'])];
  const options = { stdio: 'inherit', env: { ...process.env, PYTHONPATH: undefined } };
  for (const [program, ...rest] of candidates(!scope.length && path.join(__dirname, '../..'))) {
    const result = spawnSync(program, [...rest, ...words], options);
    if (!result.error) return isCli ? (result.status ?? 1) : 0;
  }
  console.error('isdlc: no installation found. Install it, then run `isdlc-cache update` here.');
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
