// The GPU against the CPU, on the operators' cases and on layers that need each tiling.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { cases } from '../../support/cases/index.mjs';
import { layers } from '../../support/gpu/layers.mjs';
import { lacksGpu, openPage } from '../../support/gpu/session.mjs';

/** Shares of an output's largest value. Integers must be equal. */
const TOLERANCE = { f32: 1e-5, f16: 4e-3 };
/** With 8-bit weights the CPU rounds the data to 8 bits too, as LiteRT does. The GPU does not. */
const HYBRID_TOLERANCE = 2e-2;

const manual = fs.readFileSync(new URL('../../../docs/webgpu.md', import.meta.url), 'utf8');
const documented = /## Operators\n\n.+?\n\n(.+?)\n\n/s.exec(manual)[1].match(/\w+/g);

const inPage = openPage();

const tensorsOf = ({ nodes }) => nodes.flatMap(({ inputs, outputs }) => [...inputs, ...outputs]).filter(Boolean);
const isHybrid = ({ nodes }) =>
  nodes.some(({ op, inputs: [x, weights] }) => /^(CONV_2D|FULLY|BATCH_MATMUL)/.test(op) && !x.quant && weights.quant);

const isPromised = (testCase) =>
  testCase.nodes.every(({ op }) => documented.includes(op)) &&
  testCase.nodes.at(-1).outputs.every(({ dtype }) => /^(float|bool)/.test(dtype)) &&
  (isHybrid(testCase) ||
    tensorsOf(testCase).every(({ dtype, quant }) => !quant && !/complex|uint32|uint64/.test(dtype)));

function faultsOf(testCase, errors) {
  const allowed = (precision) => (isHybrid(testCase) ? HYBRID_TOLERANCE : TOLERANCE[precision]);
  const beyond = Object.entries(errors).filter(([precision, error]) => error > allowed(precision));
  return beyond.map(([precision, error]) => `${testCase.name} is ${error} off in ${precision}`);
}

async function checkCases(inBrowser) {
  const outcomes = await inBrowser(async ({ errorsOf }) => {
    const { cases: all } = await import('/tests/support/cases/index.mjs');
    // A loop rounds to halves on every trip, so its error has no bound.
    const precisionsOf = ({ nodes }) => (nodes.some(({ op }) => op === 'WHILE') ? ['f32'] : undefined);
    return Promise.all(all.map((testCase) => errorsOf(testCase, precisionsOf(testCase)).catch(String)));
  });
  const faults = cases.flatMap((testCase, index) => {
    const outcome = outcomes[index];
    if (typeof outcome !== 'string') return faultsOf(testCase, outcome);
    const isRefusal = outcome.startsWith('UnsupportedError: WebGPU cannot run this model: ');
    const isExcused = !isPromised(testCase) || outcome.endsWith('known only during a run');
    return isRefusal && isExcused ? [] : `${testCase.name}: ${outcome}`;
  });
  assert.deepEqual(faults, []);
  const ran = cases.filter((_, index) => typeof outcomes[index] !== 'string').flatMap(({ nodes }) => nodes);
  const unproven = documented.filter((name) => !ran.some(({ op }) => op === name));
  assert.deepEqual(unproven, []);
}

const EACH_CASE = "each of the operators' cases agrees with the CPU, or is refused at load";

test(EACH_CASE, () => checkCases(inPage));

describe('firefox', { skip: lacksGpu('firefox') }, () => {
  const inFirefox = openPage({}, 'firefox');
  test(EACH_CASE, () => checkCases(inFirefox));
});

test('large layers agree with the CPU, with and without barriers, on grids of two dimensions', async () => {
  const outcomes = await inPage(async ({ asSoftware, device, errorsOf, replacing }) => {
    const { layers: all } = await import('/tests/support/gpu/layers.mjs');
    const errorsIn = (precision) => () => Promise.all(all.map((layer) => errorsOf(layer, [precision])));
    return replacing(device.limits, 'maxComputeWorkgroupsPerDimension', 47, async () => {
      const [hardware, software] = [await asSoftware(false, errorsIn('f32')), await asSoftware(true, errorsIn('f16'))];
      return hardware.map((errors, index) => ({ ...errors, ...software[index] }));
    });
  });
  assert.deepEqual(
    layers.flatMap((layer, index) => faultsOf(layer, outcomes[index])),
    [],
  );
});

test("a tensor may need more workgroups than a dispatch's first dimension holds", async () => {
  const wrong = await inPage(async ({ device, input, ints, node, onGpu, runOnce, writeModel, graph }) => {
    const length = 256 * device.limits.maxComputeWorkgroupsPerDimension + 1001;
    const data = new Uint8Array(length).map((_, at) => at % 251);
    const bytes = writeModel(
      graph([node('REVERSE_V2', [input('uint8', [length]), { ...ints(0), data: [0] }], 'uint8')]),
    );
    const [output] = await runOnce(onGpu(bytes), [data]);
    return data.findIndex((value, at) => output.data[length - 1 - at] !== value);
  });
  assert.equal(wrong, -1);
});

test('maxima and minima reach the ends of float32, and no shader is given an infinity', async () => {
  const { errors, floats } = await inPage(async (tools) => {
    const { F32, asSoftware, device, errorsOf, input, ints, modelOf, node, replacing, watching } = tools;
    const MAX = 3.4028234663852886e38;
    const image = (value) => input(F32, [1, 9, 9, 4], Array(324).fill(value));
    const window = { padding: 'SAME', stride_w: 1, stride_h: 1, filter_width: 7, filter_height: 7 };
    const models = [
      node('REDUCE_MAX', [image(-MAX), ints(1, 2)], F32),
      node('REDUCE_MIN', [image(MAX), ints(1, 2)], F32),
      node('MAX_POOL_2D', [image(-MAX)], F32, window),
    ].map((only) => modelOf([only]));
    const run = () => Promise.all(models.map((model) => errorsOf(model, ['f32'])));

    // Shaders get their parameters in uniform buffers, which are either mapped or written.
    const [sent, mapped] = [[], new Map()];
    const note = (buffer, bytes) => buffer.usage & GPUBufferUsage.UNIFORM && sent.push(...new Float32Array(bytes));
    const { unmap } = GPUBuffer.prototype;
    function noteAndUnmap() {
      if (mapped.has(this)) note(this, mapped.get(this));
      unmap.call(this);
    }
    function noteRange(range) {
      mapped.set(this, range);
    }
    const noteWrite = (_, buffer, __, data) => note(buffer, data.slice().buffer ?? data);
    const all = await replacing(GPUBuffer.prototype, 'unmap', noteAndUnmap, () =>
      watching(GPUBuffer.prototype, 'getMappedRange', noteRange, () =>
        watching(device.queue, 'writeBuffer', noteWrite, async () => [
          ...(await asSoftware(false, run)),
          ...(await asSoftware(true, run)),
        ]),
      ),
    );
    return { errors: all.map(({ f32 }) => f32), floats: sent.map(String) };
  });
  assert.deepEqual(errors, Array(6).fill(0));
  assert.ok(floats.length > 0 && !floats.some((value) => value.endsWith('Infinity')));
});

test('the forms that passes fuse agree with the CPU', async () => {
  const outcomes = await inPage(async ({ errorsOf }) => {
    const { spelledOut } = await import('/tests/support/fusable.mjs');
    return Promise.all(spelledOut.map(async (model) => [model.name, (await errorsOf(model, ['f32'])).f32]));
  });
  assert.deepEqual(
    outcomes.filter(([, error]) => error > TOLERANCE.f32),
    [],
  );
});
