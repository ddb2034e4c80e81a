// whippet-ml/worklet: whippet-ml/lite with the engine imported statically, since a worklet can neither import() nor fetch.
import build from '#build/simd';
import { useBuild } from '../engine/load.js';

export * from '../lite/index.js';

useBuild('simd', build, 'a worklet cannot start workers');
