// The formatters, the linters and the type checker.
import { requirePackages, requireRustComponents, run, runTool, wasmEnvironment } from './toolchain.mjs';

requirePackages();
requireRustComponents();
run('cargo', ['fmt', '--check']);
runTool('prettier', ['--check', '--log-level=warn', '.']);
runTool('oxlint', ['--deny-warnings']);
runTool('tsc', []);

const clippy = (args, env) =>
  run('cargo', ['clippy', '--quiet', '--all-targets', '--all-features', ...args, '--', '-Dwarnings'], { env });
clippy([], process.env);
clippy(['--target=wasm32-unknown-unknown'], wasmEnvironment());
clippy(['--target=wasm32-unknown-unknown'], {
  ...wasmEnvironment(),
  RUSTFLAGS: '-Ctarget-feature=+simd128,+relaxed-simd',
});
