// npm runs this to pack the project or to install it from git, perhaps in a checkout that has no packages yet.
import { requirePackages, run } from './toolchain.mjs';

requirePackages();
run(process.execPath, ['scripts/build.mjs']);
