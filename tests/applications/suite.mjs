// Real applications of ONNX Runtime, unchanged, with the packed packages in its place by npm's overrides.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';
import { distance } from '../../bench/compare.mjs';
import { installLibraries } from '../../scripts/onnx-libraries.mjs';
import { pythonWithPip, reasonToSkip } from '../../scripts/toolchain.mjs';
import { lacks } from '../support/browser.mjs';
import { tarball, temporaryProject } from '../support/package.mjs';
import { launchOffline, RECORDS, runInBrowser, runInNode } from './run.mjs';

const records = JSON.parse(fs.readFileSync(RECORDS, 'utf8'));

/** Rounding can tip a comma into a full stop. */
const wordsOf = (text) => text?.toLowerCase().match(/[\w']+/g);

function assertLikeOrt(t, { text, values }, { task, tolerance }) {
  const want = records[task];
  assert.deepEqual(wordsOf(text), wordsOf(want.text));
  if (!want.values) return;
  const share = distance(values, want.values);
  t.diagnostic(`${share.toExponential(1)} from ORT`);
  assert.ok(share <= tolerance, `${share} from ORT, with ${values.slice(0, 12)}`);
}

export async function testApplications(cases) {
  const skip = lacks('chromium') || reasonToSkip(pythonWithPip);
  if (skip) return test('the applications', { skip });
  const project = temporaryProject();
  const standIn = `file:${tarball('whippet-ort')}`;
  installLibraries(
    project,
    { 'whippet-ml': `file:${tarball()}` },
    { 'onnxruntime-web': standIn, 'onnxruntime-node': standIn },
  );
  const browser = await launchOffline();
  after(() => browser.close());

  test('the overrides leave no runtime but Whippet, and one copy of it', () => {
    const { packages } = JSON.parse(fs.readFileSync(path.join(project, 'package-lock.json'), 'utf8'));
    const at = (pattern) => Object.keys(packages).filter((folder) => pattern.test(folder));
    assert.deepEqual(
      [...new Set(at(/onnxruntime-(web|node)$/).map((folder) => packages[folder].name))],
      ['whippet-ort'],
    );
    assert.deepEqual(at(/whippet-ml$/), ['node_modules/whippet-ml']);
  });

  for (const own of cases) {
    test(`${own.task}, on ${own.library}, in Chromium`, async (t) => {
      const { result, logged, requests } = await runInBrowser(browser, project, own);
      assertLikeOrt(t, result, own);
      assert.deepEqual(
        requests.filter((file) => /ort-wasm|\.wasm$/.test(file)),
        [],
      );
      assert.deepEqual(
        logged.filter((line) => line.includes('net::')),
        [],
        'requests to other hosts',
      );
    });
    if (own.runsInNode)
      test(`${own.task}, on ${own.library}, in Node`, (t) => assertLikeOrt(t, runInNode(project, own), own));
  }
}
