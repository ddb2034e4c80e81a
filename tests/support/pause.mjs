// Pauses a worker with the debugger, and lets it go on after the engine has given it up.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { F32, graph, input, node } from './cases/define.mjs';
import { writeModel } from './model.mjs';

export const ENTRY_NAMES = ['core', 'tfjs', 'lite'];

const POWER = [...writeModel(graph([node('POW', [input(F32, [-1]), input(F32, [-1])], F32)]))];

/**
 * `call(name, ...args)` runs a function of ./stall.mjs on the engine's thread, where `terminate` must do nothing.
 * `debug(method)` sends a command to the debugger of its worker.
 */
export async function assertPauseIsHarmless(entryName, call, debug) {
  await call('start', entryName, POWER);
  await debug('Debugger.enable');
  // The pause may fall between two jobs.
  for (let attempts = 30; ; attempts--) {
    assert.ok(attempts > 0, 'the worker was never paused in a job');
    const working = call('work');
    await setTimeout(300);
    await debug('Debugger.pause');
    const { isRight, obstacle } = await working;
    assert.ok(isRight);
    if (obstacle) {
      assert.equal(obstacle, 'a worker stopped responding');
      break;
    }
    await debug('Debugger.resume');
  }
  await call('makeTensors');
  await debug('Debugger.resume');
  await setTimeout(1000);
  assert.deepEqual(await call('inspect'), { changed: 0, isRight: true });
}
