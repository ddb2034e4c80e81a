// whippet-ml/ort: the API of onnxruntime-web.
import { env } from './env.js';
import { InferenceSession } from './session.js';
import { Tensor } from './tensor.js';

export * from '../engine/errors.js';
export { env, InferenceSession, Tensor };
export type { Env } from './env.js';
export type * from './image-options.js';
export type { ExternalDataFileDescription, ExternalDataFileType, OnnxModelOptions } from './options.js';
export type { InferenceSessionFactory } from './session.js';
export type { OnnxValue, OnnxValueDataLocation, TensorConstructor, TypedTensor } from './tensor.js';

export default { env, InferenceSession, Tensor };
