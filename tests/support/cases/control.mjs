// Subgraphs, variables and random numbers.
import { F32, constant, graph, input, ints, node, one, single, tensor } from './define.mjs';

const counter = () => tensor('int32');
const row = () => tensor(F32, [1, 3]);

/** A subgraph of a row, which `op` combines with a constant. */
function combines(op) {
  const x = row();
  return graph([node(op, [x, constant(F32, [3])], row())], { inputs: [x] });
}

/** Runs `step` on a value while a counter is below a limit. The three are the loop's variables. */
export function loop(limit, x, step) {
  const variables = () => [counter(), counter(), tensor(F32, x.shape)];
  const [tested, passed] = [variables(), variables()];
  const cond = graph([node('LESS', tested.slice(0, 2), 'bool')], { inputs: tested });
  const nodes = [node('ADD', [passed[0], one('int32', 1)], counter()), ...step(passed[2], passed[0])];
  const body = graph(nodes, { inputs: passed, outputs: [nodes[0].outputs[0], passed[1], nodes.at(-1).outputs[0]] });
  return node('WHILE', [one('int32', 0), limit, x], variables(), { cond, body });
}

function dense(x) {
  const sums = row();
  return [node('FULLY_CONNECTED', [x, constant(F32, [3, 3]), null], sums), node('TANH', [sums], row())];
}

const grows = (x) => [node('CONCATENATION', [x, constant(F32, [1, 3])], row())];

function alternates(x, trip) {
  const [parity, even] = [counter(), tensor('bool')];
  return [
    node('FLOOR_MOD', [trip, one('int32', 2)], parity),
    node('EQUAL', [parity, one('int32', 0)], even),
    node('IF', [even, x], row(), { then_graph: combines('ADD'), else_graph: combines('MUL') }),
  ];
}

const nests = (x, trip) => {
  const inner = loop(trip, x, dense);
  return [inner, node('NEG', [inner.outputs[2]], row())];
};

const looping = (name, limit, step) => ({
  name: `WHILE ${name}`,
  graph: graph([loop(limit, input(F32, [1, 3]), step)]),
});
const trips = (count) => input('int32', [], [count]);

const branching = (name, condition) =>
  single(`IF ${name}`, [condition, input(F32, [1, 3])], row(), {
    then_graph: combines('ADD'),
    else_graph: combines('MUL'),
  });

function composite(name, make) {
  const x = row();
  const decomposition = graph(make(x), { inputs: [x] });
  const [output] = decomposition.outputs;
  return single(
    `STABLEHLO_COMPOSITE ${name}`,
    [input(F32, [1, 3])],
    { ...output },
    { name: 'test.composite', decomposition, composite_attributes: Uint8Array.of(0, 0, 1, 0, 0, 36, 1) },
  );
}

/** Adds each input to a variable, which starts as a constant. */
export function accumulator() {
  const handle = () => node('VAR_HANDLE', [], 'resource', { container: 'layer', shared_name: 'total' });
  const [first, own, before, after] = [handle(), handle(), row(), row()];
  const init = graph([first, node('ASSIGN_VARIABLE', [first.outputs[0], constant(F32, [1, 3], [1, 2, 3])], [])]);
  const nodes = [
    node('CALL_ONCE', [], [], { init }),
    own,
    node('READ_VARIABLE', own.outputs, before),
    node('ADD', [before, input(F32, [1, 3])], after),
    node('ASSIGN_VARIABLE', [own.outputs[0], after], []),
    node('READ_VARIABLE', own.outputs, row()),
  ];
  return {
    name: 'READ_VARIABLE and ASSIGN_VARIABLE',
    graph: graph(nodes, { outputs: [before, nodes.at(-1).outputs[0]] }),
    runs: 3,
  };
}

const SEEDS = { seed: 7, seed2: 11 };

export default [
  looping('unrolled', one('int32', 4), dense),
  looping('too long to unroll', one('int32', 3000), (x) => [node('ADD', [x, constant(F32, [3], [0.5, -1, 2])], row())]),
  looping('for as long as an input says', trips(5), dense),
  looping('that never starts', trips(0), dense),
  looping('whose value grows', trips(3), grows),
  looping('around an IF', trips(5), alternates),
  looping('unrolled around an IF', one('int32', 5), alternates),
  looping('around a WHILE', trips(4), nests),
  branching('true', input('bool', [1], [1])),
  branching('false', input('bool', [1], [0])),
  branching('constant', constant('bool', [1], [0])),
  [1, 7].map((choice) =>
    single(`STABLEHLO_CASE ${choice}`, [input('int32', [], [choice]), input(F32, [1, 3])], row(), {
      branches: ['ADD', 'MUL', 'SUB'].map(combines),
    }),
  ),
  composite('inlined', dense),
  composite('whose output has no fixed length', (x) => [node('WHERE', [x], 'int64')]),
  accumulator(),
  single('RANDOM_UNIFORM', [ints(2, 3)], F32, SEEDS, { runs: 2 }),
  single('RANDOM_STANDARD_NORMAL', [ints(2, 3)], F32, SEEDS, { runs: 2 }),
  single('MULTINOMIAL', [input(F32, [2, 4]), one('int32', 6)], 'int64', SEEDS),
];
