// Every kernel, by its name in TensorFlow.js. Nothing here needs TensorFlow.js to run.
import { COMPLEX } from './complex.js';
import { CONVOLUTIONS } from './convolutions.js';
import { CREATION } from './creation.js';
import { ELEMENTS } from './elements.js';
import { IMAGES } from './images.js';
import { INDEXING } from './indexing.js';
import { JOINING } from './joining.js';
import type { Kernel } from './kernel.js';
import { POOLING } from './pooling.js';
import { PRODUCTS } from './products.js';
import { RAGGED } from './ragged.js';
import { REDUCTIONS } from './reductions.js';
import { SELECTION } from './selection.js';
import { SPARSE } from './sparse.js';
import { TEXT } from './text.js';
import { VIEWS } from './views.js';

export const KERNELS: Readonly<Record<string, Kernel>> = {
  ...COMPLEX,
  ...CONVOLUTIONS,
  ...CREATION,
  ...ELEMENTS,
  ...IMAGES,
  ...INDEXING,
  ...JOINING,
  ...POOLING,
  ...PRODUCTS,
  ...RAGGED,
  ...REDUCTIONS,
  ...SELECTION,
  ...SPARSE,
  ...TEXT,
  ...VIEWS,
};
