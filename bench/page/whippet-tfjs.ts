import * as backend from 'whippet-ml';
import type { Enter } from './contestant.js';
import { enterWith } from './tfjs.js';

export const enter: Enter = (entry) => enterWith(backend, entry);
