#!/usr/bin/env node
// The C compiler for wasm, as the crate `cc` calls it: on one source, which may include the headers beside it.
import fs from 'node:fs';
import path from 'node:path';
import { runCached } from './run.mjs';

const args = process.argv.slice(2);
const source = args.find((arg) => arg.endsWith('.c'));
const object = args.includes('-o') ? args[args.indexOf('-o') + 1] : undefined;

const files = {};
if (source) {
  const folder = path.dirname(source);
  const headers = fs.readdirSync(folder).filter((name) => name.endsWith('.h'));
  for (const name of [path.basename(source), ...headers]) files[name] = fs.readFileSync(path.join(folder, name));
}
const inside = args.map((arg) => (arg === source ? path.basename(arg) : arg === object ? 'out.o' : arg));
const compiled = await runCached('clang', inside, files, object && 'out.o');
if (object) fs.writeFileSync(object, compiled);
