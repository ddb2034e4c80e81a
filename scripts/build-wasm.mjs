// Compiles the engine's builds into build/<name>/index.js, each a module that carries its own wasm.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { gzipSync } from 'node:zlib';
import { root, run, targetFolder, wasmEnvironment } from './toolchain.mjs';

/** An engine validates a whole module, so each optional feature needs a build of its own. */
export const BUILDS = {
  simd: {},
  'simd-threads': { threads: true },
  relaxed: { relaxed: true },
  'relaxed-threads': { relaxed: true, threads: true },
  gpu: { gpu: true },
};

const THREAD_LINK_ARGS = [
  '--shared-memory',
  '--import-memory',
  '--max-memory=4294967296',
  ...['__wasm_init_tls', '__tls_size', '__tls_align', '__tls_base', '__heap_base', '__stack_pointer'].map(
    (symbol) => `--export=${symbol}`,
  ),
];

function compile(name, profile, env) {
  const { relaxed, threads, gpu } = BUILDS[name];
  const features = ['+simd128', ...(relaxed ? ['+relaxed-simd'] : []), ...(threads ? ['+atomics'] : [])];
  const flags = [
    `-Ctarget-feature=${features.join(',')}`,
    `--remap-path-prefix=${os.homedir()}=~`,
    // A panic is a bug, and traps either way; without its messages the download is much smaller.
    ...(profile === 'release' ? ['-Zunstable-options', '-Cpanic=immediate-abort'] : []),
    ...(threads ? THREAD_LINK_ARGS.map((arg) => `-Clink-arg=${arg}`) : []),
  ];
  const target = targetFolder(name);
  const args = ['rustc', '--quiet', '--lib', '--crate-type=cdylib', '--target=wasm32-unknown-unknown'];
  args.push(`--profile=${profile}`, `--target-dir=${target}`, ...(gpu ? ['--features=gpu'] : []));
  if (threads || profile === 'release') args.push('-Zbuild-std=std,panic_abort');
  run('cargo', args, { env: { ...env, RUSTC_BOOTSTRAP: '1', CARGO_ENCODED_RUSTFLAGS: flags.join('\x1f') } });
  return path.join(target, 'wasm32-unknown-unknown', profile, 'whippet.wasm');
}

/** A `quick` build keeps function names, and skips link-time optimization and wasm-opt. */
export function buildWasm(name, { quick = false } = {}) {
  const env = wasmEnvironment();
  const folder = path.join(root, 'build', name);
  const compiled = compile(name, quick ? 'quick' : 'release', env);
  const file = path.join(folder, 'index.js');
  const hash = createHash('sha256')
    .update(fs.readFileSync(compiled))
    .update(fs.readFileSync(import.meta.filename));
  const stamp = `// ${hash.digest('hex')}\n`;
  if (fs.existsSync(file) && fs.readFileSync(file, 'utf8').startsWith(stamp)) return;
  const options = ['--target=web', '--no-typescript', '--omit-default-module-path', `--out-dir=${folder}`];
  run('wasm-bindgen', [compiled, ...options], { env });
  const wasm = path.join(folder, 'whippet_bg.wasm');
  if (!quick) {
    const wasmOpt = path.join(root, 'node_modules', 'binaryen', 'bin', 'wasm-opt');
    run(process.execPath, [wasmOpt, wasm, '-O2', '--strip-debug', '--strip-producers', '-o', wasm]);
  }
  const packed = gzipSync(fs.readFileSync(wasm), { level: quick ? 1 : 9 }).toString('base64');
  const source = `import * as bindings from './whippet.js';\nexport default { bindings, packed: '${packed}' };\n`;
  fs.writeFileSync(file, stamp + source);
}
