// Small models that cover every operator: { name, bytes, circle, inputs, runs, nodes }. See define.mjs for the rest.
import arrange from './arrange.mjs';
import control from './control.mjs';
import custom from './custom.mjs';
import { build } from './define.mjs';
import elements from './elements.mjs';
import indexing from './indexing.mjs';
import products from './products.mjs';
import recurrent from './recurrent.mjs';
import rounding from './rounding.mjs';
import signal from './signal.mjs';
import stablehlo from './stablehlo.mjs';
import tables from './tables.mjs';
import windows from './windows.mjs';

export const cases = [
  elements,
  windows,
  products,
  arrange,
  indexing,
  recurrent,
  control,
  custom,
  stablehlo,
  rounding,
  signal,
  tables,
]
  .flat(Infinity)
  .map(build);
