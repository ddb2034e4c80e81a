// Runs the Rust tests natively under AddressSanitizer, with the C tiles instrumented too.
//
//   node scripts/sanitize.mjs [filter]
import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { findProgram, requireProgram, root, run } from './toolchain.mjs';

// Naming the target keeps the flags away from build scripts.
const host = execFileSync('rustc', ['--print', 'host-tuple'], { encoding: 'utf8' }).trim();
const folder = path.resolve(root, process.env.CARGO_TARGET_DIR ?? 'target', 'sanitize');
const env = {
  ...process.env,
  RUSTC_BOOTSTRAP: '1',
  RUSTFLAGS: '-Zsanitizer=address',
  CC: requireProgram(() => findProgram(['clang-19', 'clang']), ['clang-19'], 'clang'),
  CFLAGS: '-fsanitize=address -fno-omit-frame-pointer',
};
run('cargo', ['test', '--quiet', '--test=*', `--target=${host}`, `--target-dir=${folder}`, ...process.argv.slice(2)], {
  env,
});
