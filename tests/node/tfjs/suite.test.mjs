import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { root } from '../../../scripts/toolchain.mjs';
import { assertSuitePassed, bundleSuite } from '../../support/tfjs/suite.mjs';

// In a process of its own, since jasmine takes over globals and the handlers of errors.
const MAIN = `
  import fs from 'node:fs';
  globalThis.fetch = async (url) => { throw new Error('the suite may not fetch ' + url); };
  await import('./suite.cjs');
  fs.writeFileSync('outcome.json', JSON.stringify(await runSuite()));
  process.exit();`;

test("tfjs-core's own suite passes, but for the tests that assert a wrong value", async (context) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'whippet-suite-'));
  context.after(() => fs.rmSync(folder, { recursive: true }));
  fs.symlinkSync(path.join(root, 'node_modules'), path.join(folder, 'node_modules'));
  fs.writeFileSync(path.join(folder, 'suite.cjs'), await bundleSuite('node'));
  fs.writeFileSync(path.join(folder, 'main.mjs'), MAIN);
  await promisify(execFile)(process.execPath, ['main.mjs'], { cwd: folder, maxBuffer: Infinity });
  assertSuitePassed(JSON.parse(fs.readFileSync(path.join(folder, 'outcome.json'), 'utf8')), 4225);
});
