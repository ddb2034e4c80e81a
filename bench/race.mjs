// One model, two contestants. Times drift by the minute on a shared machine, so laps alternate and neighbours are compared.
import { setTimeout as sleep } from 'node:timers/promises';
import { disagreement, median } from './compare.mjs';
import { limitMeter } from './limit.mjs';

const WARM_UP_MS = 500;
const LAP_MS = 50;
/** Long enough for the other page's threads to stop spinning. */
const REST_MS = 10;

export const PEERS = { lite: 'LiteRT.js', graph: 'tfjs-backend-wasm', operation: 'tfjs-backend-wasm' };

/** Our entry and the peer's. */
export function entriesFor(track, model, { plain }) {
  const url = model.locate ? track.publish(model.locate()) : model.name;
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

async function runLaps(pages, count, measureLimit) {
  for (const page of pages) await lap(page, WARM_UP_MS);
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
    const laps = await runLaps(pages, options.laps, measureLimit);
    const result = await summarize(pages, laps, cold);
    const distance = await compareOutputs(pages);
    const macs = model.megaMacs * 1e6 || (await pages[1].call('countMacs'));
    if (macs && options.device === 'cpu') {
      result.limitGops = median(laps.map(({ limit }) => (2 * limit) / 1e6));
      result.share = median(laps.map(({ ours, limit }) => macs / ours / limit / result.ours.threads));
    }
    return { ...result, macs, distance, agrees: distance <= model.tolerance };
  });
}

/** Races us against ourselves: `peer` is the larger batch. */
export function raceBatch(track, model, options) {
  const [entry] = entriesFor(track, model, options);
  return withPages(track, [entry, { ...entry, batch: options.batch }], async (pages) =>
    summarize(pages, await runLaps(pages, options.laps)),
  );
}
