// Races dist/ against tfjs-backend-wasm, LiteRT.js, onnxruntime-web and wllama in a browser.
import fs from 'node:fs';
import os from 'node:os';
import { parseArgs } from 'node:util';
import { requireBuild } from '../scripts/toolchain.mjs';
import { ENGINES } from '../tests/support/browser.mjs';
import { modelAt, SETS } from './models.mjs';
import { profileFunctions, profileOperators } from './profile.mjs';
import { PEERS, race, raceBatch } from './race.mjs';
import { conditions, setTable } from './tables.mjs';
import { openTrack } from './track.mjs';

const USAGE = `npm run bench -- [set | model | part of a name | file.tflite | model.json]... [options]

Sets: ${Object.keys(SETS).join(', ')}. The first four run by default.

  --threads=1          for each contestant
  --laps=21            alternating laps of 50 ms; the set "language" has 3, of one run each
  --cold=3             cold starts, of which the median is shown; the set "language" has 1
  --short              one lap and one cold start, and in the set "language" 8 tokens in place of 64
  --browser=chromium   or firefox, or webkit
  --flag=<flag>        passed to the browser; may be repeated
  --plain              hide relaxed SIMD from Whippet, as in Safari; the peer keeps it
  --device=cpu         or webgpu, for .tflite and ONNX models
  --batch=10           the larger batch of the set "batch"
  --profile            instead of a race, show Whippet's time by operator
  --sample             instead of a race, show Whippet's time by function (Chromium)
  --json=<file>        also write the results, for bench/report.mjs`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    threads: { type: 'string', default: '1' },
    laps: { type: 'string' },
    cold: { type: 'string' },
    short: { type: 'boolean' },
    browser: { type: 'string', default: 'chromium' },
    flag: { type: 'string', multiple: true, default: [] },
    plain: { type: 'boolean' },
    device: { type: 'string', default: 'cpu' },
    batch: { type: 'string', default: '10' },
    profile: { type: 'boolean' },
    sample: { type: 'boolean' },
    json: { type: 'string' },
    help: { type: 'boolean' },
  },
});

function refuse(problem) {
  console.error(problem ? `${problem}\n\n${USAGE}` : USAGE);
  process.exit(problem ? 2 : 0);
}

if (values.help) refuse();
const { json, ...options } = values;
for (const name of ['threads', 'laps', 'cold', 'batch'].filter((own) => own in options)) {
  if (!/^[1-9]\d*$/.test(options[name])) refuse(`--${name} must be a positive integer`);
  options[name] = Number(options[name]);
}
if (!ENGINES.includes(options.browser)) refuse(`no browser is named ${options.browser}`);
if (options.sample && options.browser !== 'chromium') refuse('--sample needs Chromium');
if (!['cpu', 'webgpu'].includes(options.device)) refuse(`no device is named ${options.device}`);

const MAIN_SETS = ['tfjs', 'float', 'quantized', 'onnx'];

/** The models that a word on the command line names, each with its set. */
function select(word) {
  const members = (set) => SETS[set].map((model) => ({ ...model, set }));
  if (Object.hasOwn(SETS, word)) return members(word);
  if (/\.(tflite|json)$/.test(word)) return [{ ...modelAt(word), set: `other ${word.split('.').at(-1)} files` }];
  const all = [...MAIN_SETS, 'pruned', 'language', 'operations'].flatMap(members);
  const exact = all.filter(({ name }) => name === word);
  const found = exact.length ? exact : all.filter(({ name }) => name.includes(word));
  return found.length ? found : refuse(`no set or model is named ${word}`);
}

async function measure(track, model) {
  if (options.device === 'webgpu' && (model.isLong || !['lite', 'onnx'].includes(model.format))) {
    return { skipped: 'only single runs of .tflite and ONNX models race on WebGPU' };
  }
  const usual = model.isLong ? { laps: 3, cold: 1 } : { laps: 21, cold: 3 };
  const settings = { ...(options.short ? { laps: 1, cold: 1 } : usual), ...options };
  try {
    model.locate?.();
  } catch (error) {
    return { skipped: error.message };
  }
  try {
    if (!options.profile && !options.sample)
      return await (model.set === 'batch' ? raceBatch : race)(track, model, settings);
    console.log(
      `\n${model.name}\n\n${await (options.sample ? profileFunctions : profileOperators)(track, model, settings)}`,
    );
    return {};
  } catch (error) {
    return { failed: error.message };
  }
}

const models = (positionals.length ? positionals : options.device === 'cpu' ? MAIN_SETS : ['float']).flatMap(select);
requireBuild();
const track = await openTrack(options);
const report = { cpu: os.cpus()[0].model, version: track.version, options, sets: [] };
console.log(conditions(report));
for (const name of new Set(models.map(({ set }) => set))) {
  const members = models.filter(({ set }) => set === name);
  const set = { name, peer: PEERS[members[0].format], results: [] };
  for (const model of members) {
    const result = await measure(track, model);
    if (result.ratio) console.error(`  ${model.name}: ${result.ratio.toFixed(2)}`);
    if (result.failed || result.agrees === false) process.exitCode = 1;
    set.results.push({ name: model.name, ...result });
  }
  report.sets.push(set);
  console.log(`\n${setTable(set, options)}\n`);
}
await track.close();
if (json) fs.writeFileSync(json, `${JSON.stringify(report, null, 2)}\n`);
