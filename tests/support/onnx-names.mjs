// Describes ONNX graphs by the names of their tensors, which is shorter for a graph of many nodes.
//
//   writeNamed({
//     inputs: { x: ['float32', 'batch', 3] },
//     weights: { w: tensor('float32', [3], [1, 2, 3]) },
//     nodes: [node('Add', 'x w', 'y')],
//     outputs: { y: ['float32'] },
//   });
import { typed, writeOnnx } from './onnx.mjs';

export const tensor = (dtype, shape, values) => ({ dtype, shape, data: typed(dtype, values) });

const tensors = (names) => names.split(' ').map((name) => (name === '-' ? null : { name }));

function split(name) {
  const [, domain, op] = /^(?:(.*)\.)?(.*)$/.exec(name);
  return { domain, op };
}

/** `op` may start with a domain. Names are separated by spaces, and `-` is one that is absent. */
export function node(op, inputs, outputs, attributes = {}) {
  const entries = Object.entries(attributes).map(([name, value]) => [name, value.nodes ? graph(value) : value]);
  return { ...split(op), inputs: tensors(inputs), outputs: tensors(outputs), attributes: Object.fromEntries(entries) };
}

/** A port is a dtype and its dimensions. A bare dtype has no shape, and [dtype, []] is a scalar. */
const ports = (byName) =>
  Object.entries(byName).map(([name, [dtype, ...dims]]) => ({
    name,
    dtype,
    shape: dims.length ? dims.flat() : undefined,
  }));

function graph({ inputs = {}, weights = {}, nodes, outputs }) {
  const initializers = Object.entries(weights).map(([name, weight]) => ({ ...weight, name }));
  return { nodes, inputs: ports(inputs), outputs: ports(outputs), initializers };
}

/** A graph, with perhaps `functions` that are each { op, inputs, outputs, attributes, nodes }. */
export function writeNamed({ functions = [], opset, ...main }) {
  const described = (own) => ({ ...own, ...split(own.op), inputs: tensors(own.inputs), outputs: tensors(own.outputs) });
  return writeOnnx(graph(main), { opset, functions: functions.map(described) });
}
