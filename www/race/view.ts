// The benchmark's method in small, on the visitor's machine.
import { Activity, type Job } from '../activity.js';
import { barChart, byId, element } from '../dom.js';
import { download } from '../downloads.js';
import { messageOf, milliseconds } from '../format.js';
import { median } from '../median.js';
import { Remote } from '../rpc.js';
import { HEATS, OUR_SCRIPT, type Heat } from './heats.js';
import type { Runner } from './runner.js';

const WARM_UP_MS = 500;
const LAP_MS = 50;
const LAPS = 11;

const activity = new Activity('race-activity');

const site = (file: string) => new URL(file, location.href).href;

function verdict(ratio: number): HTMLElement {
  const times = Math.max(ratio, 1 / ratio).toFixed(1);
  if (times === '1.0') return element('strong', 'verdict', 'A tie');
  return element('strong', ratio > 1 ? 'verdict won' : 'verdict', `${times}× as ${ratio > 1 ? 'fast' : 'slow'}`);
}

function drawHeat(card: HTMLElement, heat: Heat, laps: { ours: number; theirs: number }[]): void {
  const [ours, theirs] = [median(laps.map((lap) => lap.ours)), median(laps.map((lap) => lap.theirs))];
  const bars = [
    { label: 'Whippet', value: ours },
    { label: heat.rival.name, value: theirs, muted: true },
  ];
  card.replaceChildren(element('h3', '', heat.title, verdict(theirs / ours)), barChart(bars, milliseconds));
}

async function runHeat(heat: Heat, card: HTMLElement, job: Job): Promise<void> {
  const { rival, folder, file, settings } = heat;
  const model = folder ? URL.createObjectURL((await download(folder, job)).get(file)!) : site(`models/${file}`);
  const entry = { model, binaries: site('peers/'), threads: 1, device: 'cpu', batch: 1, ...settings } as const;
  const [ours, theirs] = [new Remote<Runner>(OUR_SCRIPT), new Remote<Runner>(rival.script, rival.type)];
  const lap = (worker: Remote<Runner>, ms: number) => worker.call(job.signal, 'lap', ms);
  try {
    job.say(`Loading ${rival.name} for ${heat.title.toLowerCase()}…`);
    await Promise.all([
      ours.call(job.signal, 'enter', rival.ours, entry),
      theirs.call(job.signal, 'enter', rival.theirs, entry),
    ]);
    job.say(`Racing ${rival.name}: model ${HEATS.indexOf(heat) + 1} of ${HEATS.length}…`);
    for (const worker of [ours, theirs]) await lap(worker, WARM_UP_MS);
    const laps = [];
    while (laps.length < LAPS) {
      laps.push({ ours: await lap(ours, LAP_MS), theirs: await lap(theirs, LAP_MS) });
      drawHeat(card, heat, laps);
      job.showProgress(laps.length / LAPS);
    }
  } finally {
    ours.close();
    theirs.close();
    URL.revokeObjectURL(model);
  }
}

async function race(job: Job): Promise<string> {
  job.signal.throwIfAborted();
  byId('heats').replaceChildren();
  let failures = 0;
  for (const heat of HEATS) {
    const card = byId('heats').appendChild(element('article', 'card heat', element('h3', '', heat.title)));
    await runHeat(heat, card, job).catch((error: unknown) => {
      if (job.signal.aborted) card.remove();
      job.signal.throwIfAborted();
      failures++;
      card.replaceChildren(element('h3', '', heat.title), element('p', 'problem', messageOf(error)));
    });
  }
  if (failures === HEATS.length) throw new Error('none of its heats could be run');
  const outcome = failures > 0 ? `Only ${HEATS.length - failures} of ${HEATS.length} heats could be run` : 'Finished';
  return `${outcome}. The bars show the time of one run, so shorter is better.`;
}

/** `quieten` stops whatever else would take the processor. */
export function startRace(quieten: () => Promise<void>): void {
  byId('race').onclick = () =>
    activity.isBusy ||
    activity.run('The race failed', async (job) => {
      job.say('Starting…');
      await quieten();
      return race(job);
    });
}
