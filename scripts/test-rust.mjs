// Runs the Rust tests, natively or in wasm. Their programs take minutes to compile, and Cargo would do that anew in
// each clone, so the cache keeps them by a hash of their sources.
import fs from 'node:fs';
import path from 'node:path';
import { fingerprint } from './build-wasm.mjs';
import { cache, cached, output, requireTestRunner, root, runAside, targetFolder } from './toolchain.mjs';

const testSources = () =>
  fs
    .readdirSync(path.join(root, 'tests'), { recursive: true })
    .filter((file) => file.endsWith('.rs'))
    .map((file) => path.join('tests', file));

/** The paths of the programs that `cargo test` makes with these arguments. */
async function compile(name, args, env) {
  const entry = path.join(
    'tests',
    fingerprint([...testSources(), 'scripts/test-rust.mjs', 'scripts/test.mjs', '.cargo/config.toml']),
    name,
  );
  const command = ['test', '--quiet', '--no-run', '--all-features', ...args];
  if (!fs.existsSync(path.join(cache, entry))) await runAside('cargo', command, { env });
  const folder = cached(entry, (draft) => {
    const messages = output('cargo', [...command, '--message-format=json'], { cwd: root, env })
      .trim()
      .split('\n');
    for (const { executable } of messages.map((line) => JSON.parse(line))) {
      if (executable) fs.copyFileSync(executable, path.join(draft, path.basename(executable)));
    }
  });
  return fs.readdirSync(folder).map((file) => path.join(folder, file));
}

export async function testNatively() {
  for (const program of await compile('native', [], process.env)) await runAside(program, ['--quiet']);
}

let testRunner;

export async function testInWasm(name, features, nodeArgs = '') {
  const runner = await (testRunner ??= requireTestRunner());
  const env = { ...process.env, RUSTFLAGS: `-Ctarget-feature=${features}`, NODE_ARGS: nodeArgs };
  const args = ['--test=engine', '--target=wasm32-unknown-unknown', `--target-dir=${targetFolder(`test-${name}`)}`];
  for (const program of await compile(name, args, env)) await runAside(runner, [program], { env });
}
