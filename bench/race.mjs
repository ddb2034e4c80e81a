// One model, two contestants. Times drift by the minute on a shared machine, so laps alternate and neighbours are compared.
import { setTimeout as sleep } from 'node:timers/promises';
import { disagreement, median } from './compare.mjs';
import { limitMeter } from './limit.mjs';

const WARM_UP_MS = 500;
const LAP_MS = 50;
/** Long enough for the other page's threads to stop spinning. */
const REST_MS = 10;

/** The length of a text in a short race. */
const SHORT_TOKENS = 8;

export const PEERS = {
  onnx: 'onnxruntime-web',
  lite: 'LiteRT.js',
  graph: 'tfjs-backend-wasm',
  operation: 'tfjs-backend-wasm',
};

function onnxEntries(track, { contestant, settings, isLong, peer }, url, { plain, short }) {
  track.publishLibraries();
  const entry = { contestant, model: url, ...settings, ...(short && isLong && { tokens: SHORT_TOKENS }) };
  const peerUrl = peer?.locate ? track.publish(peer.locate()) : url;
  const own = { contestant: peer?.contestant ?? contestant, runtime: peer?.runtime ?? 'onnxruntime', model: peerUrl };
  return [
    { ...entry, plain },
    { ...entry, ...own, ...peer?.settings },
  ];
}

/** Our entry and the peer's. */
export function entriesFor(track, model, { plain, short }) {
  const url = model.locate ? track.publish(model.locate()) : model.name;
  if (model.format === 'onnx') return onnxEntries(track, model, url, { plain, short });
  const [ours, peer] = model.format === 'lite' ? ['whippet-lite', 'litert'] : ['whippet-tfjs', 'official-tfjs'];
  return [
    { contestant: ours, model: url, plain },
    { contestant: peer, model: url },
  ];
}

/** Opens a page for each entry in turn, and closes them all after `use`. */
export async function withPages(track, entries, use) {
  const pages = [];
  try {
    for (const entry of entries) pages.push(await track.enter(entry));
    return await use(pages);
  } finally {
    for (const page of pages) await page.close();
  }
}

export async function lap({ page, call }, ms = LAP_MS) {
  await page.bringToFront();
  await sleep(REST_MS);
  return call('lap', ms);
}

/** Long work has been warmed up by its first result. */
async function runLaps(pages, count, measureLimit, isLong) {
  for (const page of isLong ? [] : pages) await lap(page, WARM_UP_MS);
  const laps = [];
  while (laps.length < count) {
    laps.push({ ours: await lap(pages[0]), limit: await measureLimit?.(), peer: await lap(pages[1]) });
  }
  return laps;
}

async function coldTimes(track, entries, count) {
  const times = entries.map(() => []);
  for (let start = 0; start < count; start++) {
    for (const [side, entry] of entries.entries()) {
      times[side].push(await withPages(track, [entry], ([page]) => page.coldMs));
    }
  }
  return times;
}

async function compareOutputs([ours, peer]) {
  const [reference] = await peer.call('outputs');
  return Math.max(...(await ours.call('outputs')).map((outputs) => disagreement(outputs, reference)));
}

async function summarize(pages, laps, earlierColdTimes = [[], []]) {
  const result = { ratio: median(laps.map(({ ours, peer }) => peer / ours)) };
  for (const [index, side] of ['ours', 'peer'].entries()) {
    const { coldMs, ...facts } = await pages[index].call('describe');
    const ms = median(laps.map((times) => times[side]));
    result[side] = { ms, coldMs: median([...earlierColdTimes[index], coldMs]), ...facts };
  }
  return result;
}

export async function race(track, model, options) {
  const entries = entriesFor(track, model, options);
  const cold = await coldTimes(track, entries, model.format === 'operation' ? 0 : options.cold - 1);
  return withPages(track, entries, async (pages) => {
    const measureLimit = await limitMeter(pages[0].page, { plain: options.plain, integer: model.integer });
    const laps = await runLaps(pages, options.laps, measureLimit, model.isLong);
    const result = await summarize(pages, laps, cold);
    const distance = model.tolerance && (await compareOutputs(pages));
    const macs = model.megaMacs * 1e6 || (await pages[1].call('countMacs'));
    if (macs && options.device === 'cpu') {
      result.limitGops = median(laps.map(({ limit }) => (2 * limit) / 1e6));
      result.share = median(laps.map(({ ours, limit }) => macs / ours / limit / result.ours.threads));
    }
    const agrees = model.tolerance && distance <= model.tolerance;
    return { ...result, macs, distance, agrees, peerName: model.peer?.name, countsTokens: model.countsTokens };
  });
}

/** Races us against ourselves: `peer` is the larger batch. */
export function raceBatch(track, model, options) {
  const [entry] = entriesFor(track, model, options);
  return withPages(track, [entry, { ...entry, batch: options.batch }], async (pages) =>
    summarize(pages, await runLaps(pages, options.laps)),
  );
}
