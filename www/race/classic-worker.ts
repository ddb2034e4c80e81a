// LiteRT.js loads its engine with importScripts, which a module worker may not call.
import { expose } from '../rpc.js';
import { runner } from './runner.js';

expose(runner({ litert: () => import('../../bench/page/litert.js') }));
