// The third section: the benchmark's method in small, on the visitor's machine.
import { barChart, byId, element, say } from '../dom.js';
import { median } from '../median.js';
import { connect, messageOf } from '../rpc.js';
import type { Runner } from './runner.js';

const WARM_UP_MS = 500;
const LAP_MS = 50;
const LAPS = 11;

const LITE = { ours: 'whippet-lite', peer: 'litert', peerName: 'LiteRT.js' };
const TFJS = { ours: 'whippet-tfjs', peer: 'official-tfjs', peerName: 'tfjs-backend-wasm' };
const HEATS = [
  { title: 'Background segmentation', file: 'selfie_segmentation.tflite', ...LITE },
  { title: 'Hand landmarks', file: 'hand_landmark_full.tflite', ...LITE },
  { title: 'Face detection', file: 'blazeface.json', ...TFJS },
  { title: 'Face mesh', file: 'facemesh.json', ...TFJS },
];
type Heat = (typeof HEATS)[number];

const site = (file: string) => new URL(file, import.meta.url).href;

function verdict(ratio: number): HTMLElement {
  const times = Math.max(ratio, 1 / ratio).toFixed(1);
  if (times === '1.0') return element('strong', 'verdict', 'A tie');
  return element('strong', ratio > 1 ? 'verdict won' : 'verdict', `${times}× as ${ratio > 1 ? 'fast' : 'slow'}`);
}

function drawHeat(card: HTMLElement, heat: Heat, laps: { ours: number; peer: number }[]): void {
  const [ours, peer] = [median(laps.map((lap) => lap.ours)), median(laps.map((lap) => lap.peer))];
  card.replaceChildren(
    element('h3', '', heat.title, verdict(peer / ours)),
    barChart([
      { label: 'Whippet', ms: ours },
      { label: heat.peerName, ms: peer, muted: true },
    ]),
  );
}

async function runHeat(heat: Heat, card: HTMLElement): Promise<void> {
  const workers: Worker[] = [];
  async function enter(name: string) {
    const isClassic = name === 'litert';
    const script = site(isClassic ? 'race/classic-worker.js' : 'race/worker.js');
    const worker = new Worker(script, { type: isClassic ? 'classic' : 'module' });
    workers.push(worker);
    const { enter: start, lap } = connect<Runner>(worker);
    await start(name, {
      model: site(`models/${heat.file}`),
      binaries: site('peers/'),
      threads: 1,
      device: 'cpu',
      batch: 1,
    });
    await lap(WARM_UP_MS);
    return lap;
  }
  try {
    const [ours, peer] = [await enter(heat.ours), await enter(heat.peer)];
    const laps = [];
    while (laps.length < LAPS) {
      laps.push({ ours: await ours(LAP_MS), peer: await peer(LAP_MS) });
      drawHeat(card, heat, laps);
    }
  } catch (error) {
    card.replaceChildren(element('h3', '', heat.title), element('p', 'problem', messageOf(error)));
  } finally {
    for (const worker of workers) worker.terminate();
  }
}

/** `quieten` stops whatever else would take the processor. */
export function startRace(quieten: () => void): void {
  const [button, status] = [byId('race'), byId('race-status')];
  // A disabled button would lose the keyboard's focus.
  button.onclick = async () => {
    if (button.ariaDisabled === 'true') return;
    button.ariaDisabled = 'true';
    quieten();
    const cards = HEATS.map(({ title }) => element('article', 'card heat', element('h3', '', title)));
    byId('heats').replaceChildren(...cards);
    for (const [index, heat] of HEATS.entries()) {
      say(status, `Racing ${heat.peerName}: model ${index + 1} of ${HEATS.length}…`);
      await runHeat(heat, cards[index]!);
    }
    say(status, 'Finished. The bars show the time of one run, so shorter is better.');
    button.ariaDisabled = 'false';
  };
}
