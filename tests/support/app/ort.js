// A user's code for onnxruntime-web, beside a library that requires it under another name.
import ort, { Tensor } from 'onnxruntime-web/webgpu';
import required from 'ort-library';

export async function runOrt(source = '/model.onnx') {
  ort.env.wasm.numThreads = 2;
  const session = await required.open(source);
  const { y } = await session.run({ x: new Tensor('float32', [1, 2]) });
  return { threads: session.threads, isTensor: y instanceof Tensor, values: [...y.data] };
}
