// Runs a program of YoWASP's LLVM, which is compiled to wasm and sees only the files that it is handed.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import v8 from 'node:v8';
import { cache, cached, root } from '../toolchain.mjs';

/**
 * Runs `program` on `files`, which are bytes by name. Gives what it printed and, if it succeeds, the file `product`.
 * LLVM takes seconds to start, so the cache keeps each result. A failure ends the process.
 */
export async function runCached(program, args, files, product) {
  const hash = createHash('sha256').update(fs.readFileSync(path.join(root, 'node_modules/@yowasp/clang/package.json')));
  hash.update(
    JSON.stringify([program, args, Object.entries(files).map(([name, bytes]) => [name, bytes.toString('base64')])]),
  );
  const entry = path.join('llvm', hash.digest('hex').slice(0, 24));
  const outcome = fs.existsSync(path.join(cache, entry)) ? undefined : await execute(program, args, files);
  const folder = cached(entry, (draft) => {
    fs.writeFileSync(path.join(draft, 'printed'), outcome.printed);
    if (product) fs.writeFileSync(path.join(draft, 'product'), outcome.files[product]);
  });
  process.stdout.write(fs.readFileSync(path.join(folder, 'printed')));
  return product && fs.readFileSync(path.join(folder, 'product'));
}

async function execute(program, args, files) {
  // Optimizing 70 MB of wasm would take longer than the compilation that it is for.
  v8.setFlagsFromString('--liftoff-only');
  const { commands, Exit } = await import('@yowasp/clang');
  // It logs the progress of reading its own files, whatever its options say.
  console.log = () => {};
  const printed = [];
  const options = {
    decodeASCII: false,
    stdout: (bytes) => bytes && printed.push(bytes.slice()),
    stderr: (bytes) => bytes && fs.writeSync(2, bytes),
  };
  try {
    return { files: await commands[program](args, files, options), printed: Buffer.concat(printed) };
  } catch (error) {
    if (error instanceof Exit) process.exit(error.code);
    throw error;
  }
}
