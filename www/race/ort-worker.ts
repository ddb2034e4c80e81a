// In this bundle, the contestant's import of onnxruntime-web is the real one. In worker.ts, it is Whippet.
import { expose } from '../rpc.js';
import { runner } from './runner.js';

expose(runner({ ort: () => import('../../bench/page/ort-models.js') }));
