// Holds the order of the layers: a module imports only from the rows above its own, and no files import each other.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/toolchain.mjs';
import { circles, rustImportGraph, specifiersOf, typeScriptImportGraph } from '../support/imports.mjs';

const RUST_LAYERS = [
  ['error', 'named'],
  ['memory'],
  ['tensor'],
  ['pool', 'simd'],
  ['ukernel'],
  ['kernels'],
  ['ops'],
  ['graph'],
  ['cpu', 'gpu', 'model'],
  ['eager', 'onnx', 'session', 'tflite'],
  ['formats'],
  ['bindings'],
];
/** `crate::` reaches exported macros too. */
const MACROS = { bail: 'error', ensure: 'error', named_enum: 'named' };
const MAY_BE_UNSAFE =
  /^(simd\/|pool\/|ukernel\/|memory\/(buffer|allocator|spares|usage)\.rs|bindings\/(threads|heap)\.rs)/;

const JS_LAYERS = [
  ['engine'],
  ['kernels', 'model'],
  ['cpu', 'gpu'],
  ['device'],
  ['worker'],
  ['core', 'tfjs', 'lite', 'tflite', 'ort'],
  ['worklet'],
];
const MAY_USE_TFJS = ['tfjs', 'tflite'];

/** Each file's path inside the folder, its module, and its text without comments. */
function sources(folder, extension) {
  const files = fs.readdirSync(path.join(root, folder), { recursive: true }).filter((file) => file.endsWith(extension));
  assert.ok(files.length > 0);
  return files.map((file) => ({
    file: file.replaceAll(path.sep, '/'),
    module: path.basename(file.split(path.sep)[0], extension),
    text: fs.readFileSync(path.join(root, folder, file), 'utf8').replace(/^\s*(\/\/|\/?\* |\/\*\*).*$/gm, ''),
  }));
}

function assertMayImport(layers, { file, module }, imported) {
  const [own, other] = [module, imported].map((name) => layers.findIndex((layer) => layer.includes(name)));
  assert.ok(own >= 0 && other >= 0, `${file}: ${module} or ${imported} has no layer`);
  assert.ok(module === imported || other < own, `${file} must not import ${imported}`);
}

/** The first name of each path that starts at the crate's root, be it by `crate::` or by enough of `super::`. */
function rustImports({ file, text }) {
  const depth = file.replace(/\/mod\.rs$/, '').split('/').length;
  const paths = text.matchAll(new RegExp(`(?:crate::|(?:super::){${depth}})(\\w+|\\{[^;]*\\})`, 'g'));
  return [...paths].flatMap(([, names]) => names.replace(/::\{[^}]*\}|::\w+/g, '').match(/\w+/g));
}

const rust = sources('src', '.rs').filter(({ file }) => file !== 'lib.rs');

test('Rust modules import only from the layers above them', () => {
  for (const source of rust) {
    for (const name of rustImports(source)) assertMayImport(RUST_LAYERS, source, MACROS[name] ?? name);
  }
});

test('only the bindings know JS', () => {
  for (const { file, module, text } of rust) {
    assert.ok(module === 'bindings' || !/\b(wasm_bindgen|js_sys|web_sys)\b/.test(text), file);
  }
});

test('unsafe code stays in the modules that may have it', () => {
  for (const { file, text } of rust) assert.ok(MAY_BE_UNSAFE.test(file) || !text.includes('unsafe_code'), file);
});

test('TypeScript folders import only from the layers above them', () => {
  for (const source of sources('js', '.ts')) {
    for (const specifier of specifiersOf(source.text)) {
      if (specifier.startsWith('@tensorflow/')) {
        assert.ok(MAY_USE_TFJS.includes(source.module), `${source.file} must work without TensorFlow.js`);
      } else if (specifier.startsWith('.')) {
        const imported = path.posix.join(path.posix.dirname(source.file), specifier).split('/')[0];
        assertMayImport(JS_LAYERS, source, imported);
      }
    }
  }
});

test('no files import each other in a circle', () => {
  assert.deepEqual(circles(rustImportGraph(rust)), []);
  assert.deepEqual(circles(typeScriptImportGraph(sources('js', '.ts'))), []);
});

test('a circle is seen through a re-export, which makes none itself', () => {
  const files = { 'a/mod.rs': 'mod b; mod c; pub use b::B; pub use c::{C, D};', 'a/b.rs': 'use super::{self, D};' };
  const circlesWith = (text) =>
    circles(rustImportGraph(Object.entries({ ...files, 'a/c.rs': text }).map(([file, text]) => ({ file, text }))));
  assert.deepEqual(circlesWith('use std::rc::Rc;'), []);
  assert.deepEqual(circlesWith('fn f() -> crate::a::B {}'), ['a/b.rs -> a/c.rs -> a/b.rs']);
});
