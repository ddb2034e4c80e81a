// Whole models against LiteRT: MediaPipe's, and Keras models as the converter writes them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadModel } from '../../../dist/lite.js';
import { checkModel } from '../../support/golden.mjs';
import { models } from '../../support/models.mjs';
import { fingerprint, readRecords } from '../../support/records.mjs';

for (const [name, [print, ...goldens]] of Object.entries(readRecords('models'))) {
  test(name, async (t) => {
    const reference = models[name]();
    assert.equal(fingerprint({ reference }), print, 'the model has changed: run scripts/record-litert.mjs');
    const model = await loadModel(reference);
    t.after(() => model.dispose());
    for (const golden of goldens) assert.deepEqual(await checkModel(model, golden), []);
  });
}
