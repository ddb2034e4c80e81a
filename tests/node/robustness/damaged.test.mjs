// Damaged models must give a result or a typed error, and leave nothing behind. WHIPPET_ROUNDS multiplies the mutants.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { heap } from '../../support/heap.mjs';
import { MODEL } from '../../support/app.mjs';
import { cases } from '../../support/cases/index.mjs';
import { dice, loadAndRun, withChangedBytes, withChangedGraph, withChangedNumbers } from '../../support/damage.mjs';
import { fusable } from '../../support/fusable.mjs';
import { folder, nodeCases } from '../../support/onnx-cases.mjs';
import { everyChange, isNewForm } from '../../support/onnx-damage.mjs';

const ROUNDS = Number(process.env.WHIPPET_ROUNDS ?? 1);

for (const { name, bytes } of fusable) assert.equal(await loadAndRun(bytes, name), 'RAN', name);

/** Counts the outcomes of `files`, which gives pairs of bytes and a name. */
async function outcomes(t, files, options) {
  const [counts, live] = [{}, heap.live()];
  for (const [bytes, what] of files) {
    const outcome = await loadAndRun(bytes, what, options);
    counts[outcome] = (counts[outcome] ?? 0) + 1;
    assert.equal(heap.live(), live, `${what} leaks`);
  }
  t.diagnostic(JSON.stringify(counts));
  assert.equal(counts.OUT_OF_MEMORY, undefined);
  return counts;
}

function* mutants(sources, rounds, mutate) {
  for (const source of sources) {
    for (let round = 0; round < rounds * ROUNDS; round++) {
      const what = `mutant ${round} of ${source.name}`;
      yield [mutate(source, dice(what)), what];
    }
  }
}

test('models cut at every byte', async (t) => {
  function* cuts() {
    for (const { name, bytes } of cases.filter((_, at) => at % 40 === 0)) {
      for (let length = 0; length < bytes.length; length++)
        yield [bytes.subarray(0, length), `${length} bytes of ${name}`];
    }
  }
  const { INVALID_MODEL, RAN = 0, ...others } = await outcomes(t, cuts());
  // Only padding and what is never read may go unnoticed.
  assert.ok(INVALID_MODEL > 50 * RAN);
  assert.deepEqual(others, {});
});

test('models with changed bytes', async (t) => {
  const counts = await outcomes(
    t,
    mutants(cases, 8, ({ bytes }, random) => withChangedBytes(bytes, random)),
  );
  assert.ok(counts.RAN > 1000 && counts.INVALID_MODEL > 1000);
});

test('models with changed shapes, types, values and options', async (t) => {
  const counts = await outcomes(
    t,
    mutants(cases, 8, ({ graph }, random) => withChangedGraph(graph, random)),
  );
  assert.ok(counts.RAN > 1000 && counts.INVALID_MODEL > 1000 && counts.LIMIT_EXCEEDED > 100);
});

test('the same, where passes rewrite the graph', async (t) => {
  const counts = await outcomes(
    t,
    mutants(fusable, 100, ({ graph }, random) => withChangedGraph(graph, random)),
  );
  assert.ok(counts.RAN > 300 && counts.INVALID_MODEL > 300);
});

const onnxCases = nodeCases.map(({ name }) => ({
  name,
  bytes: new Uint8Array(fs.readFileSync(`${folder}/${name}.onnx`)),
}));

test('ONNX models cut at every byte', async (t) => {
  function* cuts() {
    for (const { name, bytes } of onnxCases.filter((own, at) => at % 80 === 0 && own.bytes.length < 1000)) {
      for (let length = 0; length < bytes.length; length++)
        yield [bytes.subarray(0, length), `${length} bytes of ${name}`];
    }
  }
  assert.deepEqual(Object.keys(await outcomes(t, cuts())), ['INVALID_MODEL']);
});

test('ONNX models with changed bytes', async (t) => {
  const counts = await outcomes(
    t,
    mutants(onnxCases, 1, ({ bytes }, random) => withChangedBytes(bytes, random)),
  );
  assert.ok(counts.RAN > 100 && counts.INVALID_MODEL > 1000);
});

test('ONNX models with changed shapes, types and attributes', async (t) => {
  const counts = await outcomes(
    t,
    mutants(onnxCases, 2, ({ bytes }, random) => withChangedNumbers(bytes, random)),
  );
  assert.ok(counts.RAN > 500 && counts.INVALID_MODEL > 1000);
});

test('ONNX operators with each wrong rank, type, operand and attribute', async (t) => {
  function* files() {
    for (const source of onnxCases) if (isNewForm(source.bytes)) yield* everyChange(source);
  }
  const counts = await outcomes(t, files());
  assert.ok(counts.RAN > 1000 && counts.INVALID_MODEL > 1000);
});

test('a real model with changed bytes', async (t) => {
  const source = { name: 'the face detector', bytes: new Uint8Array(fs.readFileSync(MODEL)) };
  const files = mutants([source], 40, ({ bytes }, random) => {
    for (let left = 5; left > 0; left--) bytes = withChangedBytes(bytes, random);
    return bytes;
  });
  const counts = await outcomes(t, files, { memoryLimit: 8 << 20 });
  assert.ok(counts.RAN > 0 && counts.INVALID_MODEL > 0);
});
