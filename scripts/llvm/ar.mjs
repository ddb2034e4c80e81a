#!/usr/bin/env node
// The archiver for wasm, as the crate `cc` calls it: ar <operation> <archive> [<object>...]
import fs from 'node:fs';
import path from 'node:path';
import { runCached } from './run.mjs';

const [operation, ...paths] = process.argv.slice(2);
const names = paths.map((file) => path.basename(file));
const present = paths.filter((file) => fs.existsSync(file));
const files = Object.fromEntries(present.map((file) => [path.basename(file), fs.readFileSync(file)]));
fs.writeFileSync(paths[0], await runCached('ar', [operation, ...names], files, names[0]));
