// The models in the folder that WHIPPET_MODELS names, against the golden files in ../golden.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { loadModel } from '../../../dist/lite.js';
import { checkModel, noise } from '../../support/golden.mjs';

const folder = process.env.WHIPPET_MODELS;
const files = folder ? fs.readdirSync(folder).filter((file) => /\.(tflite|circle)$/.test(file)) : [];

test('the corpus has models', { skip: !folder && 'WHIPPET_MODELS is not set' }, () => assert.ok(files.length > 0));

for (const file of files) {
  test(file, async (t) => {
    const model = await loadModel(path.join(folder, file));
    t.after(() => model.dispose());
    const golden = path.join(folder, '..', 'golden', `${path.parse(file).name}.json`);
    if (fs.existsSync(golden)) {
      assert.deepEqual(await checkModel(model, JSON.parse(fs.readFileSync(golden, 'utf8'))), []);
    } else {
      const inputs = model.inputs.map(({ dtype, shape }, index) => noise({ dtype, shape: shape.map(Math.abs) }, index));
      assert.equal((await model.run(inputs)).length, model.outputs.length);
    }
  });
}
