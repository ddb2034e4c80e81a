// Choosing a device, failing, and what a model holds on a GPU.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openPage } from '../../support/gpu/session.mjs';

const inPage = openPage();

test("'auto' takes a hardware adapter for a model that fits it, and otherwise the CPU", async () => {
  const devices = await inPage(async ({ F32, asSoftware, input, loadModel, modelOf, node, one, replacing }) => {
    const plain = modelOf([node('NEG', [input(F32, [4])], F32)]);
    const unsupported = modelOf([node('TOPK_V2', [input(F32, [4]), one('int32', 1)], [F32, 'int32'])]);
    const chosen = async ({ bytes, inputs }) => {
      const model = await loadModel(bytes, { device: 'auto', threads: 1 });
      await model.run(inputs);
      model.dispose();
      return model.device;
    };
    const claiming = (isSoftware, model) => asSoftware(isSoftware, () => chosen(model));
    return {
      hardware: await claiming(false, plain),
      software: await claiming(true, plain),
      unsupported: await claiming(false, unsupported),
      noAdapter: await replacing(
        navigator.gpu,
        'requestAdapter',
        async () => null,
        () => chosen(plain),
      ),
      noWebGpu: await replacing(navigator, 'gpu', undefined, () => chosen(plain)),
    };
  });
  assert.deepEqual(devices, {
    hardware: 'webgpu',
    software: 'cpu',
    unsupported: 'cpu',
    noAdapter: 'cpu',
    noWebGpu: 'cpu',
  });
});

test("'webgpu' fails at load, with the reason", async () => {
  const errors = await inPage(async (tools) => {
    const { F32, dense, failure, graph, input, loadModel, modelOf, node, one, onGpu, replacing, tensor, writeModel } =
      tools;
    const load = () => failure(loadModel(dense.bytes, { device: 'webgpu' }));
    const sums = tensor(F32);
    const nodes = [
      node('CUMSUM', [input(F32, [4]), one('int32', 0)], sums),
      node('TOPK_V2', [sums, one('int32', 1)], [F32, 'int32']),
    ];
    return [
      await replacing(navigator, 'gpu', undefined, load),
      await replacing(navigator.gpu, 'requestAdapter', async () => null, load),
      await failure(onGpu(modelOf(nodes).bytes)),
      await failure(onGpu(writeModel(graph([node('NEG', [input(F32, [40_000_000])], F32)])))),
      await failure(onGpu(dense.bytes, { memoryLimit: 100 })),
      await failure(onGpu(dense.bytes, { gpuDevice: {} })),
      await failure(onGpu(dense.bytes.subarray(0, 100))),
      await failure(onGpu(dense.bytes, { signal: AbortSignal.abort() })),
    ];
  });
  const reasons = [
    /^UnsupportedError: this environment has no WebGPU/,
    /^UnsupportedError: WebGPU has no adapter here/,
    /^UnsupportedError: WebGPU cannot run this model: node 0 \(CUMSUM\): .+; node 1 \(TOPK_V2\): /,
    /^LimitExceededError: input 0: .+ needs a GPU buffer of 160000000 bytes; the device's limit is 134217728/,
    /^LimitExceededError: .*memory limit of 100/,
    /^InvalidInputError: gpuDevice must be a GPUDevice/,
    /^InvalidModelError/,
    /^AbortError/,
  ];
  reasons.forEach((reason, index) => assert.match(errors[index], reason));
});

test('a lost device rejects the run that is under way, later runs, and loads', async () => {
  const errors = await inPage(async ({ dense, failure, newDevice, onGpu }) => {
    const gpuDevice = await newDevice();
    const model = await onGpu(dense.bytes, { gpuDevice });
    const underWay = failure(model.run(dense.inputs));
    gpuDevice.destroy();
    const next = failure(model.run(dense.inputs));
    await gpuDevice.lost;
    const failures = [await underWay, await next, await failure(model.run(dense.inputs))];
    model.dispose();
    return [...failures, await failure(onGpu(dense.bytes, { gpuDevice }))];
  });
  for (const error of errors) assert.match(error, /^DeviceLostError: the GPU device was lost/);
});

test("a validation error rejects the run, and never gives an earlier run's outputs", async () => {
  const error = await inPage(async ({ dense, device, failure, onGpu, watching }) => {
    const buffers = [];
    const model = await watching(
      device,
      'createBuffer',
      (buffer) => buffers.push(buffer),
      () => onGpu(dense.bytes),
    );
    await model.run(dense.inputs);
    buffers[0].destroy();
    return failure(model.run(dense.inputs)).finally(() => model.dispose());
  });
  assert.match(error, /^UnsupportedError: WebGPU refused: .*destroyed/);
});

test('overlapping runs keep their own inputs, shapes, outputs and faults', async () => {
  const { got, want } = await inPage(async ({ F32, input, modelOf, node, onGpu }) => {
    const model = await onGpu(modelOf([node('GATHER', [input(F32, [4]), input('int32', [-1], [])], F32)]).bytes);
    const [table, runs, wanted] = [new Float32Array(4), [], []];
    for (let run = 0; run < 24; run++) {
      table.set([0, 1, 2, 3].map((at) => 10 * run + at));
      const indices = Int32Array.from({ length: 1 + ((run >> 1) % 5) }, (_, at) =>
        run % 7 === 3 ? 4 : (run + at) % 4,
      );
      runs.push(
        model.run([table, indices]).then(
          ([{ data }]) => [...data],
          ({ code }) => code,
        ),
      );
      wanted.push(indices[0] === 4 ? 'INVALID_INPUT' : [...indices].map((index) => table[index]));
    }
    model.dispose();
    return { got: await Promise.all(runs), want: wanted };
  });
  assert.deepEqual(got, want);
});

test('an index out of range rejects the run with the message that the CPU gives', async () => {
  const outcomes = await inPage(async ({ F32, failure, input, ints, loadModel, modelOf, node, onGpu, runOnce }) => {
    const x = input(F32, [5, 2]);
    const gather = (dtype, values) => node('GATHER', [x, input(dtype, [values.length], values)], F32);
    const nodes = [
      gather('int32', [0, 5]),
      gather('int32', [-1]),
      gather('int64', [2, 70000]),
      gather(F32, [4.9, 5.1]),
      node('GATHER_ND', [x, input('int32', [1, 2], [4, 2])], F32),
      gather(F32, [NaN]),
      node('SLICE', [x, input('int32', [2], [4, 0]), ints(2, 2)], F32),
      gather('int64', [0, 2 ** 32 + 1]),
    ];
    const both = ({ bytes, inputs }) =>
      Promise.all([onGpu, loadModel].map((load) => failure(runOnce(load(bytes), inputs))));
    return Promise.all(nodes.map((only) => both(modelOf([only]))));
  });
  const [nan, slice, wide] = outcomes.splice(5).map(([gpu]) => gpu);
  assert.equal(outcomes[0][0], 'InvalidInputError: node 0 (GATHER): the index value 5 is not in [0, 4]');
  for (const [gpu, cpu] of outcomes) assert.equal(gpu, cpu);
  assert.match(nan, /^InvalidInputError: .+ is not in \[0, 4\]/);
  assert.equal(slice, 'InvalidInputError: node 0 (SLICE): the index value 4 is not in [0, 3]');
  assert.match(wide, /^UnsupportedError: element 1 of input "t1" does not fit in 32 bits/);
});

test('a run makes nothing and submits once, and another shape uploads no weight again', async () => {
  const calls = await inPage(async ({ dense, device, onGpu, watching }) => {
    const model = await onGpu(dense.bytes);
    const during = async (rows) => {
      const seen = [];
      const methods = ['createBuffer', 'createBindGroup', 'createShaderModule', 'createComputePipeline', 'submit'];
      const isWeight = ({ usage }) => usage === GPUBufferUsage.STORAGE;
      const watch = (work, method) => () =>
        watching(
          method in device ? device : device.queue,
          method,
          (_, what) => seen.push(isWeight(what) ? 'weight' : method),
          work,
        );
      await methods.reduce(watch, () => model.run([new Float32Array(rows * 64)]))();
      return seen;
    };
    const all = [await during(1), await during(1), await during(3), await during(3)];
    model.dispose();
    return all;
  });
  assert.deepEqual([calls[1], calls[3]], [['submit'], ['submit']]);
  assert.deepEqual(
    calls[0].filter((call) => /weight|Shader|Pipeline/.test(call)),
    [],
  );
  assert.ok(calls[2].includes('createBindGroup') && !calls[2].includes('weight'), String(calls[2]));
});

test('layers share buffers, and f16 halves the memory', async () => {
  const [full, half] = await inPage(async ({ F32, constant, input, modelOf, node, onGpu }) => {
    const nodes = [];
    for (let x = input(F32, [16, 64]); nodes.length < 20; x = nodes.at(-1).outputs[0]) {
      nodes.push(node('FULLY_CONNECTED', [x, constant(F32, [64, 64]), null], F32));
    }
    const models = await Promise.all(['f32', 'f16'].map((precision) => onGpu(modelOf(nodes).bytes, { precision })));
    return models.map((model) => [model.memory, model.dispose()][0]);
  });
  const [weights, layer] = [20 * 64 * 64 * 4, 16 * 64 * 4];
  assert.ok(full >= weights && full <= weights + 3 * layer, `${full} bytes in f32`);
  assert.ok(half >= weights / 2 && half <= weights / 2 + 3 * layer, `${half} bytes in f16`);
});

test("dispose frees every buffer and texture, lets runs finish, and closes only the model's own device", async () => {
  const result = await inPage(
    async ({ F32, dense, device, failure, input, loadModel, modelOf, node, onGpu, watching }) => {
      const [live, devices] = [new Set(), []];
      const track = (resource) => {
        const destroy = resource.destroy.bind(resource);
        live.add(Object.assign(resource, { destroy: () => (live.delete(resource), destroy()) }));
      };
      const use = async () => {
        const models = await Promise.all(
          [dense, modelOf([node('NEG', [input(F32, [2, 2, 3])], F32)])].map(({ bytes }) => onGpu(bytes)),
        );
        await models[0].run(dense.inputs);
        await failure(onGpu(dense.bytes, { memoryLimit: 100 }));
        const runs = [
          ...[2, 5, 5].map((rows) => models[0].run([new Float32Array(rows * 64)])),
          models[1].run([new ImageData(3, 3)]),
        ];
        const held = live.size;
        for (const model of [...models, ...models]) model.dispose();
        const shapes = (await Promise.all(runs)).map(([{ shape }]) => shape[0]);
        return { held: held > 5, shapes, memory: models[0].memory, error: await failure(models[0].run(dense.inputs)) };
      };
      const used = await watching(device, 'createBuffer', track, () => watching(device, 'createTexture', track, use));
      const load = () => loadModel(dense.bytes, { device: 'webgpu' });
      const owner = await watching(GPUAdapter.prototype, 'requestDevice', (own) => devices.push(own), load);
      const last = owner.run(dense.inputs);
      owner.dispose();
      (await last, await onGpu(dense.bytes)).dispose();
      return { ...used, left: live.size, device: owner.device, end: (await (await devices[0]).lost).reason };
    },
  );
  const error = 'DisposedError: the model was disposed';
  assert.deepEqual(result, {
    held: true,
    shapes: [2, 5, 5, 2],
    memory: 0,
    error,
    left: 0,
    device: 'webgpu',
    end: 'destroyed',
  });
});

test("a tensor's name never reaches a shader", async () => {
  const name = '*/ } fn main() { "quoted" \u2028 PART ${x}';
  const { shaders, output } = await inPage(
    async ({ F32, input, modelOf, newDevice, node, onGpu, runOnce, tensor, watching }, text) => {
      const [gpuDevice, codes] = [await newDevice(), []];
      const compile = (inputName, outputName) => {
        const { bytes } = modelOf([
          node('NEG', [{ ...input(F32, [1]), name: inputName }], tensor(F32, [], { name: outputName })),
        ]);
        return runOnce(onGpu(bytes, { gpuDevice }), { [inputName]: Float32Array.of(3) });
      };
      const outputs = await watching(
        gpuDevice,
        'createShaderModule',
        (_, { code }) => codes.push(code),
        async () => {
          await compile('plain', 'result');
          return compile(text, `${text}!`);
        },
      );
      gpuDevice.destroy();
      return { shaders: codes.length, output: outputs[`${text}!`].data[0] };
    },
    name,
  );
  assert.deepEqual({ shaders, output }, { shaders: 1, output: -3 });
});

test('signatures choose their graphs, and a profile names the steps', async () => {
  const result = await inPage(async ({ F32, failure, graph, input, newDevice, node, onGpu, writeModel }) => {
    const [negate, square] = ['NEG', 'SQUARE'].map((op) => graph([node(op, [input(F32, [1])], F32)]));
    const signature = (own) => ({ graph: own, inputs: { x: own.inputs[0] }, outputs: { y: own.outputs[0] } });
    const bytes = writeModel(negate, { signatures: { negate: signature(negate), square: signature(square) } });
    const [gpuDevice, x] = [await newDevice(['timestamp-query']), Float32Array.of(3)];
    const [model, untimed] = [await onGpu(bytes, { gpuDevice }), await onGpu(bytes)];
    const runs = await Promise.all(['square', 'negate'].map((key) => model.run({ x }, { signature: key })));
    const steps = (await model.profile({ x }, { signature: 'square' })).map(({ op, ms }) => [op, ms >= 0]);
    gpuDevice.destroy();
    return { values: runs.map(({ y }) => y.data[0]), steps, error: await failure(untimed.profile([x])) };
  });
  const error = 'UnsupportedError: a profile on a GPU needs a device with the feature timestamp-query';
  assert.deepEqual(result, { values: [9, -3], steps: [['SQUARE', true]], error });
});
