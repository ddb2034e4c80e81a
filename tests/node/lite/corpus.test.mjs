// The models in the folder that WHIPPET_MODELS names, against the golden files in ../golden.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { checkModel } from '../../support/golden.mjs';
import { load } from '../../support/lite.mjs';
import { corpus } from '../../support/models.mjs';
import { readRecords } from '../../support/records.mjs';

const folder = process.env.WHIPPET_MODELS;
const photos = readRecords('photos');

test('the corpus has models', { skip: !folder && 'WHIPPET_MODELS is not set' }, () =>
  assert.ok(Object.keys(corpus).length > 0),
);

const goldenFile = (name) => path.join(folder, '..', 'golden', `${name}.json`);

for (const [name, read] of Object.entries(corpus)) {
  test(name, async (t) => {
    // A file that LiteRT refuses has a mended copy, which may have further outputs.
    const source = [name, `${name}_fixed`].find((own) => fs.existsSync(goldenFile(own)));
    assert.ok(source, `there is nothing to compare it with: ${goldenFile(name)} is missing`);
    const golden = JSON.parse(fs.readFileSync(goldenFile(source), 'utf8'));
    const model = await load(t, read());
    if (source !== name) golden.outputs.length = model.outputs.length;
    assert.deepEqual(await checkModel(model, golden), []);

    const takesImages = golden.inputs[0].shape.length === 4;
    const needsPhoto = golden.outputs.some(({ unstable, degenerate }) => unstable || (degenerate && takesImages));
    assert.ok(!needsPhoto || source in photos, 'noise tells too little: give it a photo in tests/support/readings.mjs');
  });
}
