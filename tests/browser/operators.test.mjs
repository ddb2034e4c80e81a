// Every operator's cases on the CPU of each browser, against LiteRT. Each engine compiles SIMD in its own way.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/toolchain.mjs';
import { ENGINES, ISOLATED, lacks, launch, serve, visit } from '../support/browser.mjs';
import { cases } from '../support/cases/index.mjs';
import { decode } from '../support/golden.mjs';
import { allowance, assertClose, expectedOutputs } from '../support/records.mjs';

/** Runs in the page. Gives the outputs of each case's runs, with their bytes in base64, or else its error. */
async function runCases() {
  const { loadModel } = await import('/dist/lite.js');
  const outcomes = [];
  for (const { bytes, inputs, runs } of (await import('/tests/support/cases/index.mjs')).cases) {
    try {
      const model = await loadModel(bytes, { threads: 1 });
      const encode = ({ data, ...output }, at) => ({
        ...output,
        quantization: model.outputs[at].quantization,
        data: btoa(Array.from(new Uint8Array(data.buffer), (byte) => String.fromCharCode(byte)).join('')),
      });
      outcomes.push(Array.from({ length: runs }, () => model.runSync(inputs).map(encode)).flat());
      model.dispose();
    } catch (error) {
      outcomes.push(String(error));
    }
  }
  return JSON.stringify(outcomes);
}

for (const name of ENGINES) {
  test(`each case gives LiteRT's outputs in ${name}`, { skip: lacks(name) }, async (t) => {
    const folders = { '/dist/': path.join(root, 'dist'), '/tests/': path.join(root, 'tests') };
    const pages = { '/index.html': `<!doctype html><script>globalThis.result = (${runCases})()</script>` };
    const server = await serve({ folders, pages, headers: ISOLATED });
    t.after(server.close);
    const browser = await launch(name);
    t.after(() => browser.close());
    const outcomes = JSON.parse((await visit(browser, server.url)).result);
    const faults = cases.flatMap((testCase, index) => {
      const outputs = outcomes[index];
      try {
        const expected = expectedOutputs(testCase);
        assert.ok(Array.isArray(outputs) && outputs.length === expected.length, String(outputs));
        outputs.forEach((output, at) => {
          const got = { ...output, data: decode(output.dtype, output.data) };
          assertClose(got, expected[at], allowance(output, testCase.steps ?? 1));
        });
        return [];
      } catch (error) {
        return `${testCase.name}: ${error.message}`;
      }
    });
    assert.deepEqual(faults, []);
  });
}
