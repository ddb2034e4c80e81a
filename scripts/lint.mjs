// The formatters, the linters and the type checker.
import { requirePackages, requireRustComponents, requireWasmTarget, run, runTool } from './toolchain.mjs';

requirePackages();
requireRustComponents();
requireWasmTarget();
run('cargo', ['fmt', '--check']);
run('cargo', ['fmt', '--check', '--manifest-path=fuzz/Cargo.toml']);
runTool('prettier', ['--check', '--log-level=warn', '.']);
runTool('oxlint', ['--deny-warnings']);
runTool('tsc', []);

const clippy = (args, env) =>
  run('cargo', ['clippy', '--quiet', '--all-targets', '--all-features', ...args, '--', '-Dwarnings'], { env });
clippy([], process.env);
clippy(['--target=wasm32-unknown-unknown'], process.env);
clippy(['--target=wasm32-unknown-unknown'], {
  ...process.env,
  RUSTFLAGS: '-Ctarget-feature=+simd128,+relaxed-simd',
});
