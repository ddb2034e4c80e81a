// Fuzzes one target, starting from the tests' models. It needs cargo-fuzz, rust-src and a 32-bit C++ compiler.
//
//   node fuzz/run.mjs <load | load_and_run> [libFuzzer's options, such as -max_total_time=1200]
import fs from 'node:fs';
import path from 'node:path';
import { run } from '../scripts/toolchain.mjs';
import { cases } from '../tests/support/cases/index.mjs';
import { fusable } from '../tests/support/fusable.mjs';
import { folder, nodeCases } from '../tests/support/onnx-cases.mjs';

const [target = 'load_and_run', ...options] = process.argv.slice(2);
const corpus = path.join(import.meta.dirname, 'corpus');
fs.mkdirSync(corpus, { recursive: true });
[...cases, ...fusable].forEach(({ bytes }, at) => fs.writeFileSync(path.join(corpus, `model-${at}`), bytes));
nodeCases.forEach(({ name }) => fs.copyFileSync(path.join(folder, `${name}.onnx`), path.join(corpus, name)));

// A 32-bit target has wasm's `usize`, and cargo-fuzz makes each overflow panic. It has no AddressSanitizer.
const build = ['--dev', '--build-std', '--sanitizer=none', '--target=i686-unknown-linux-gnu', '--codegen-units=16'];
const env = { ...process.env, RUSTC_BOOTSTRAP: '1', CFLAGS_i686_unknown_linux_gnu: '-msse2 -mfpmath=sse' };
run('cargo', ['fuzz', 'run', ...build, target, corpus, '--', '-max_len=12000', '-timeout=300', ...options], { env });
