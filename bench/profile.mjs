// Where one model's time goes: by operator, or by function as Chromium's sampling profiler sees it.
import fs from 'node:fs';
import path from 'node:path';
import { FUNCTION_NAMES } from '../scripts/build-wasm.mjs';
import { root } from '../scripts/toolchain.mjs';
import { median } from './compare.mjs';
import { entriesFor, lap, withPages } from './race.mjs';
import { table } from './tables.mjs';

function totals(times, key) {
  const groups = new Map();
  for (const time of times) {
    const { ms = 0, count = 0 } = groups.get(time[key]) ?? {};
    groups.set(time[key], { name: time[key], ms: ms + time.ms, count: count + 1 });
  }
  return [...groups.values()].toSorted((a, b) => b.ms - a.ms);
}

function warmedUp(track, model, options, use) {
  return withPages(track, entriesFor(track, model, options).slice(0, 1), async ([page]) => {
    await lap(page, 1000);
    return use(page);
  });
}

/** TF.js times each kernel alone, so a graph model's profile shows no fusion. */
export async function profileOperators(track, model, options) {
  const runs = await warmedUp(track, model, options, async ({ call }) => {
    // The first may also plan.
    if (!(await call('profile'))) throw new Error('it has no profile by operator; try --sample');
    const profiles = [];
    while (profiles.length < options.laps) profiles.push(await call('profile'));
    return profiles;
  });
  const times = runs[0].map((step, index) => ({ ...step, ms: median(runs.map((run) => run[index].ms)) }));
  const total = times.reduce((sum, { ms }) => sum + ms, 0);
  const cells = (ms) => [ms.toFixed(3), `${((100 * ms) / total).toFixed(1)}%`];
  const steps = times.map(({ op, kernel = '', name, ms, work }, index) => [
    `${index} ${op} ${name.slice(0, 40)}`,
    kernel,
    ...cells(ms),
    work && ms ? ((2 * work) / ms / 1e6).toFixed(1) : '',
  ]);
  const kinds = totals(times, 'op').map(({ name, count, ms }) => [name, count, ...cells(ms)]);
  return [
    table([['Step', 'Kernel', 'ms', 'Share', 'GOP/s'], ...steps]),
    table([['Operator', 'Count', 'ms', 'Share'], ...kinds, ['All', times.length, ...cells(total)]]),
  ].join('\n\n');
}

/** By the profiler's name for each, the names that were stripped from a release build. A quick one keeps its own. */
function strippedNames({ plain }) {
  const file = path.join(root, 'build', plain ? 'simd-threads' : 'relaxed-threads', FUNCTION_NAMES);
  const lines = fs.existsSync(file) ? fs.readFileSync(file, 'utf8').matchAll(/^(\d+):(.*)$/gm) : [];
  const unescaped = (name) => name.replaceAll(/\\([\da-f]{2})/g, (_, code) => String.fromCharCode(parseInt(code, 16)));
  return new Map([...lines].map(([, index, name]) => [`wasm-function[${index}]`, unescaped(name)]));
}

const functionName = (names, { functionName: name, url, lineNumber }) =>
  (names.get(name) ?? name).replaceAll(/\w+\[\w+\]::|::h[\da-f]{16}/g, '') || `${url.split('/').at(-1)}:${lineNumber}`;

const READER = '(the ONNX reader)';

/** Samples the calling thread. */
export async function profileFunctions(track, model, options) {
  const { runMs, profile } = await warmedUp(track, model, options, async ({ page, call }) => {
    const session = await page.createCDPSession();
    await session.send('Profiler.enable');
    await session.send('Profiler.setSamplingInterval', { interval: 200 });
    await session.send('Profiler.start');
    return { runMs: await call('lap', 100 * options.laps), ...(await session.send('Profiler.stop')) };
  });
  const names = strippedNames(options);
  // The ONNX reader is a module with indices of its own. Only the engine calls it, and callers come first.
  const engine = profile.nodes.find(({ callFrame }) => callFrame.url.startsWith('wasm:'))?.callFrame.url;
  const nameOf = (frame) =>
    frame.url.startsWith('wasm:') && frame.url !== engine ? READER : functionName(names, frame);
  const hits = profile.nodes
    .map(({ callFrame, hitCount }) => ({ name: nameOf(callFrame), ms: hitCount }))
    .filter(({ name }) => name !== '(idle)');
  const total = hits.reduce((sum, { ms }) => sum + ms, 0);
  const cells = (share) => [(runMs * share).toFixed(3), `${(100 * share).toFixed(1)}%`];
  const rows = totals(hits, 'name').map(({ name, ms }) => [name.slice(0, 110), ...cells(ms / total)]);
  return table([['Function', 'ms', 'Share'], ...rows.slice(0, 30), ['All', ...cells(1)]]);
}
