import { expose } from '../rpc.js';
import { runner } from './runner.js';

expose(
  runner({
    'whippet-lite': () => import('../../bench/page/whippet-lite.js'),
    'whippet-tfjs': () => import('../../bench/page/whippet-tfjs.js'),
    'whippet-ort': () => import('../../bench/page/ort-models.js'),
    'official-tfjs': () => import('../../bench/page/official-tfjs.js'),
  }),
);
