// Shortens the tests of whippet-ml/lite.
import { loadModel } from '../../dist/lite.js';
import { build, graph } from './cases/define.mjs';

/** The files of a graph of these nodes, with values for its inputs: { bytes, circle, inputs }. */
export const made = (nodes, ports) => build({ name: '', graph: graph(nodes, ports) });

/** Loads a model that goes when the test ends. */
export async function load(t, source, options) {
  const model = await loadModel(source, options);
  t.after(() => model.dispose());
  return model;
}

/** The values of each output, as plain arrays. */
export const valuesOf = (outputs) => outputs.map(({ data }) => [...data]);
