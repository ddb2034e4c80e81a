// Compiles the engine's builds into build/<name>/index.js, each a module that carries its own wasm, and their
// ONNX readers into onnx.js beside it.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import {
  BINDGEN_SOURCES,
  cache,
  cached,
  output,
  requireBindgen,
  requireWasmTarget,
  root,
  runAside,
  targetFolder,
} from './toolchain.mjs';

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

async function compile(name, profile) {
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
  // Warnings are for the linter: whoever installs the package need not read that atomics are unstable.
  if (profile === 'release') args.push('--', '-Awarnings');
  // A function moves to the side module by its name, so none may stand in for another.
  if (profile === 'release') args.push('-Zmerge-functions=disabled');
  await runAside('cargo', args, {
    env: { ...process.env, RUSTC_BOOTSTRAP: '1', CARGO_ENCODED_RUSTFLAGS: flags.join('\x1f') },
  });
  return path.join(target, 'wasm32-unknown-unknown', profile, 'whippet.wasm');
}

const folderOf = (name) => path.join(root, 'build', name);

const WASM_OPT = path.join(root, 'node_modules', 'binaryen', 'bin', 'wasm-opt');
const wasmOpt = (file, ...passes) => runAside(process.execPath, [WASM_OPT, file, ...passes, '-o', file]);

/** The same compiled code as the package has, with the exports of src/bindings/heap.rs. */
export const HOOKED_WASM = 'whippet_hooked.wasm';

/** A line `index:name` for each function of a release build, for the benchmark's profiles. */
export const FUNCTION_NAMES = 'function-names.txt';

function removeHooksAndNames(file) {
  const names = `--symbolmap=${path.join(path.dirname(file), FUNCTION_NAMES)}`;
  return wasmOpt(file, '--remove-exports=heap_*', '--remove-unused-module-elements', names, '--strip-debug');
}

/** Neighbours by name are alike, and so compress better. */
const TIDY = ['--reorder-functions-by-name', '--strip-dwarf', '--strip-producers'];

export const EMPTY_WASM = '\0asm\x01\0\0\0';

let bindgen;

async function make(name, profile) {
  const folder = folderOf(name);
  const [program, compiled] = await Promise.all([(bindgen ??= requireBindgen()), compile(name, profile)]);
  const [wasm, side, hooked] = ['whippet_bg.wasm', 'onnx.wasm', HOOKED_WASM].map((file) => path.join(folder, file));
  if (profile === 'release') {
    await runAside(program, [compiled, folder, side]);
    await wasmOpt(side, '-Oz', ...TIDY, '--strip-debug');
    await wasmOpt(wasm, '-O2', ...TIDY, '--debuginfo');
    fs.copyFileSync(wasm, hooked);
    await removeHooksAndNames(wasm);
  } else {
    // The reader stays in the engine.
    await runAside(program, [compiled, folder]);
    fs.writeFileSync(side, EMPTY_WASM);
    fs.copyFileSync(wasm, hooked);
  }
  // It imports an npm package, which may only just have been installed.
  const { packWasm } = await import('./pack-wasm.mjs');
  const packed = async (file) => `packed: '${await packWasm(fs.readFileSync(file), { quick: profile === 'quick' })}'`;
  const source = `import * as bindings from './whippet.js';\nexport default { bindings, ${await packed(wasm)} };\n`;
  fs.writeFileSync(path.join(folder, 'index.js'), source);
  fs.writeFileSync(path.join(folder, 'onnx.js'), `export default { ${await packed(side)} };\n`);
  if (profile === 'quick' && name === FULLEST_BUILD) fs.writeFileSync(DECLARATIONS, declarations());
}

/** The build that has every export. */
const FULLEST_BUILD = 'gpu';

/** Checked in, so that TypeScript needs no build. A test holds it to `declarations`. */
export const DECLARATIONS = path.join(root, 'js', 'engine', 'bindings.d.ts');

const LINT_HEADER = '/* eslint-disable */';

/** wasm-bindgen's types for the exports, as last built. Those for starting the module differ between builds. */
export function declarations() {
  const text = fs.readFileSync(path.join(folderOf(FULLEST_BUILD), 'whippet.d.ts'), 'utf8');
  const exports = text.slice(text.indexOf(LINT_HEADER) + LINT_HEADER.length, text.indexOf('export type InitInput'));
  // Records come in the linker's order, which differs between profiles.
  const blocks = exports
    .split('\n\n')
    .map((block) => block.trim())
    .filter(Boolean)
    .toSorted();
  const header = `// Generated from src/bindings by: node scripts/build.mjs --quick --wasm=${FULLEST_BUILD}`;
  return `${[header, ...blocks, 'export {};'].join('\n\n')}\n`;
}

/** A hash of everything that a release build is made from, and of any `more` files. */
export function fingerprint(more = []) {
  const sources = fs.readdirSync(path.join(root, 'src'), { recursive: true }).map((file) => path.join('src', file));
  const settings = [
    'Cargo.toml',
    'Cargo.lock',
    'build.rs',
    ...BINDGEN_SOURCES,
    'scripts/build-wasm.mjs',
    'scripts/pack-wasm.mjs',
    'node_modules/binaryen/package.json',
    'node_modules/@yowasp/clang/package.json',
  ];
  const hash = createHash('sha256');
  hash.update(output('rustc', ['--version']));
  for (const file of [...settings, ...sources.toSorted(), ...more.toSorted()]) {
    if (fs.statSync(path.join(root, file)).isFile()) hash.update(file).update(fs.readFileSync(path.join(root, file)));
  }
  return hash.digest('hex').slice(0, 24);
}

/** Whether the cache has every release build of these sources. */
export function isCached() {
  const folder = path.join(cache, 'builds', fingerprint());
  return Object.keys(BUILDS).every((name) => fs.existsSync(path.join(folder, name)));
}

/**
 * Makes the builds side by side, since most of each runs on one core. Release builds take minutes, so the cache keeps
 * them for any clone with the same sources. A `quick` one keeps function names, and skips LTO and wasm-opt.
 */
export async function buildWasm(names, { quick = false } = {}) {
  if (names.length === 0) return;
  requireWasmTarget();
  const version = fingerprint();
  async function release(name) {
    const entry = path.join('builds', version, name);
    if (fs.existsSync(path.join(cache, entry))) return copy(path.join(cache, entry), folderOf(name));
    console.error(`Compiling the engine's ${name} build`);
    await make(name, 'release');
    // The sources may have been edited meanwhile.
    if (fingerprint() === version) cached(entry, (draft) => copy(folderOf(name), draft));
  }
  const outcomes = await Promise.allSettled(names.map((name) => (quick ? make(name, 'quick') : release(name))));
  for (const { status, reason } of outcomes) if (status === 'rejected') throw reason;
}

const copy = (from, to) => fs.cpSync(from, to, { recursive: true });
