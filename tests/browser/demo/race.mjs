// The race.
import assert from 'node:assert/strict';
import { lacksDownloads, refuse, stall } from './visitor.mjs';

const OUR_WORKER = 'race/worker.js';

export function testRace({ inChromium }) {
  inChromium(
    'the race starts by keyboard, and times both sides of every heat',
    { skip: lacksDownloads('minilm', 'ocr') },
    async (visit) => {
      await visit.page.focus('#race');
      await visit.page.keyboard.press('Enter');
      await visit.expect('race', /shorter is better/);
      const heats = await visit.texts('.heat');
      const rivals = heats.map((heat) => /Whippet[\d.]+ ms(.+?)[\d.]+ ms$/.exec(heat)?.[1] ?? heat);
      assert.deepEqual(
        rivals,
        ['ONNX Runtime', 'LiteRT.js', 'tfjs-backend-wasm'].flatMap((rival) => [rival, rival]),
      );
      await visit.expect('race', /^Finished/);
      assert.equal(visit.requests.filter((file) => file === 'peers/ort-wasm-simd-threaded.wasm').length, 2);
    },
  );

  const answers = { [OUR_WORKER]: refuse, 'downloads/index.json': '{}' };
  inChromium('a race whose heats all fail says so, and a stalled one can be cancelled', { answers }, async (visit) => {
    await visit.click('#race');
    await visit.expect('race', /^The race failed: none of its heats could be run/);
    assert.equal((await visit.texts('.heat .problem')).length, 6);
    visit.answer(OUR_WORKER, stall);
    await visit.click('#race-activity .retry');
    await visit.expect('race', /Loading LiteRT.js/);
    await visit.click('#race-activity .cancel');
    await visit.expect('race', /Cancelled/);
    visit.answer(OUR_WORKER);
    await visit.click('#race');
    await visit.until(() => document.querySelector('.heat .verdict'));
  });
}
