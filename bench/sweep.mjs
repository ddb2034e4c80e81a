// Times each operator in Node, per element or multiply-add, beside the fastest of its family and type.
//
//   node bench/sweep.mjs [--all] [family]...
//
// It lists those that are more than three times slower, or with --all every one.
import { parseArgs } from 'node:util';
import { requireBuild } from '../scripts/toolchain.mjs';
import { build } from '../tests/support/cases/define.mjs';
import { FAMILIES } from './sweep-cases.mjs';

const SLOW = 3;
const LAPS = 12;

requireBuild();
const { loadModel, UnsupportedError } = await import('../dist/lite.js');
const { values, positionals } = parseArgs({ allowPositionals: true, options: { all: { type: 'boolean' } } });

/** The best time of the model's steps, without the copies in and out, in nanoseconds. */
async function time({ bytes, inputs, depth }) {
  const model = await loadModel(bytes, { threads: 1 });
  const [{ data }] = await model.run(inputs);
  let best = Infinity;
  for (let lap = 0; lap < LAPS; lap++) {
    best = Math.min(
      best,
      (await model.profile(inputs)).reduce((sum, { ms }) => sum + ms, 0),
    );
  }
  model.dispose();
  return (1e6 * best) / (depth ? depth * data.length : Math.max(data.length, ...inputs.map((own) => own.data.length)));
}

function unlessUnsupported(error) {
  if (!(error instanceof UnsupportedError)) throw error;
}

for (const family of positionals.length ? positionals : Object.keys(FAMILIES)) {
  const cases = FAMILIES[family]().flat(Infinity).map(build);
  const times = new Map();
  // The first round also brings each kernel to V8's optimizing tier.
  for (const own of [...cases, ...cases]) {
    const ns = await time(own).catch(unlessUnsupported);
    if (ns) times.set(own.name, Math.min(ns, times.get(own.name) ?? Infinity));
  }
  const typeOf = (name) => name.split(', ').at(-1);
  const fastest = (type) => Math.min(...[...times].filter(([name]) => typeOf(name) === type).map(([, ns]) => ns));
  const rows = [...times].map(([name, ns]) => ({ name, ns, ratio: ns / fastest(typeOf(name)) }));
  const slow = rows.filter(({ ratio }) => ratio > SLOW);
  console.log(`${family}: ${slow.length} of ${rows.length} are more than ${SLOW} times slower than the fastest`);
  for (const { name, ns, ratio } of values.all ? rows : slow) {
    console.log(`  ${name.padEnd(48)} ${ns.toFixed(3).padStart(7)} ns ${ratio.toFixed(1).padStart(6)}`);
  }
}
