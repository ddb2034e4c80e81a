// whippet-ml/worklet: whippet-ml/lite with the engine imported statically, since a worklet can neither import() nor fetch.
import onnxReader from '#build/onnx-simd';
import build from '#build/simd';
import { useBuild } from '../engine/load.js';

export * from '../lite/index.js';

useBuild('simd', build, onnxReader, 'a worklet cannot start workers');
