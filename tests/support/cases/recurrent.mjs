// Recurrent layers. Each runs three times, so that its state counts.
import { F32, constant, graph, input, node, quantized, single, tensor, variable } from './define.mjs';

const [BATCH, TIME, INPUTS, CELLS] = [2, 3, 5, 4];
const RUNS = { runs: 3 };
const HYBRID = quantized('int8', 0.006);
const SMALL = { from: -0.7, to: 0.7 };
const weights = (type, ...shape) => constant(type, shape, type === F32 ? SMALL : {});

/** The 17 weights of one direction, its two states, and the four gains of layer normalization. */
function lstm({
  type = F32,
  cifg,
  peephole,
  outputs = CELLS,
  normalized,
  cells = CELLS,
  bias = F32,
  states = [F32, F32],
} = {}) {
  const gates = (make) => [cifg ? null : make(), make(), make(), make()];
  const projects = outputs !== cells;
  return {
    weights: [
      ...gates(() => weights(type, cells, INPUTS)),
      ...gates(() => weights(type, cells, outputs)),
      ...gates(() => (peephole ? weights(type, cells) : null)).slice(0, 3),
      ...gates(() => constant(bias, [cells], bias === F32 ? SMALL : { from: -5000, to: 5000 })),
      projects ? weights(type, outputs, cells) : null,
      projects ? weights(F32, outputs) : null,
    ],
    states: [variable(states[0], [BATCH, outputs]), variable(states[1], [BATCH, cells])],
    gains: gates(() => (normalized ? weights(F32, cells) : null)),
  };
}

function unidirectional(title, form, options, shape = [BATCH, TIME, INPUTS]) {
  const { weights, states, gains } = lstm(form);
  return single(
    title,
    [input(F32, shape), ...weights, ...states, ...gains],
    F32,
    { activation: 'TANH', ...options },
    RUNS,
  );
}

function integerLstm(title, { cifg, cellScale }, options) {
  const [x, output] = [quantized('int8', 0.02, -5), quantized('int8', 0.007, 9)];
  const states = [output, quantized('int16', cellScale)];
  const form = lstm({ type: HYBRID, cifg, cells: 20, outputs: 20, bias: quantized('int32', 0.02 * 0.006), states });
  const intermediates = [
    ...Array.from({ length: 4 }, () => tensor(quantized('int16', 2 ** -12), [0])),
    tensor(output, [0]),
  ];
  const inputs = [input(x, [BATCH, 4, INPUTS]), ...form.weights, ...form.states, ...form.gains];
  const layer = node(
    'UNIDIRECTIONAL_SEQUENCE_LSTM',
    inputs,
    output,
    { activation: 'TANH', ...options },
    { intermediates },
  );
  return { name: `UNIDIRECTIONAL_SEQUENCE_LSTM int8${title}`, graph: graph([layer]), steps: 0, ...RUNS };
}

function bidirectionalLstm(title, form, options, { second, shared } = {}) {
  const [ahead, back, shape] = [
    lstm(form),
    lstm(form),
    options.time_major ? [TIME, BATCH, INPUTS] : [BATCH, TIME, INPUTS],
  ];
  const auxiliary = Array.from({ length: 8 }, () => (shared ? weights(F32, CELLS, INPUTS) : null));
  const inputs = [
    input(F32, shape),
    ...ahead.weights,
    ...back.weights,
    ...ahead.states,
    ...back.states,
    second ? input(F32, shape) : null,
    ...auxiliary,
  ];
  return single(
    `BIDIRECTIONAL_SEQUENCE_LSTM ${title}`,
    inputs,
    options.merge_outputs ? F32 : [F32, F32],
    { activation: 'TANH', ...options },
    RUNS,
  );
}

const rnn = (type) => [
  weights(type, CELLS, INPUTS),
  weights(type, CELLS, CELLS),
  weights(F32, CELLS),
  variable(F32, [BATCH, CELLS]),
];

/** `second` is the width of a second input. */
function bidirectionalRnn(title, type, options, second) {
  const steps = options.time_major ? [TIME, BATCH] : [BATCH, TIME];
  const auxiliary = second
    ? [input(F32, [...steps, second]), weights(type, CELLS, second), weights(type, CELLS, second)]
    : [null, null, null];
  const inputs = [input(F32, [...steps, INPUTS]), ...rnn(type), ...rnn(type), ...auxiliary];
  return single(`BIDIRECTIONAL_SEQUENCE_RNN ${title}`, inputs, options.merge_outputs ? F32 : [F32, F32], options, RUNS);
}

const svdf = (type) => [
  input(F32, [BATCH, INPUTS]),
  weights(type, 6, INPUTS),
  weights(type, 6, 4),
  weights(F32, 3),
  variable(F32, [BATCH, 24]),
];

function integerSvdf() {
  const [x, state, time] = [quantized('int8', 0.02, 4), quantized('int16', 0.0005), quantized('int16', 0.00002)];
  const inputs = [
    input(x, [BATCH, INPUTS]),
    weights(HYBRID, 6, INPUTS),
    constant(time, [6, 4]),
    constant(quantized('int32', 1e-8), [3], { from: -9e7, to: 9e7 }),
    variable(state, [BATCH, 24]),
  ];
  return single('SVDF int8', inputs, quantized('int8', 0.03, -2), { rank: 2, activation: 'RELU' }, RUNS);
}

const SEQUENCE = 'UNIDIRECTIONAL_SEQUENCE_LSTM';
const CLIPS = { cell_clip: 0.4, proj_clip: 0.3 };

export default [
  unidirectional(SEQUENCE),
  unidirectional(`${SEQUENCE} wide`, { cells: 19, outputs: 19 }),
  unidirectional(`${SEQUENCE} time first, with RELU`, {}, { time_major: true, activation: 'RELU' }, [
    TIME,
    BATCH,
    INPUTS,
  ]),
  unidirectional(`${SEQUENCE} with coupled gates and peepholes`, { cifg: true, peephole: true }),
  unidirectional(`${SEQUENCE} projected and clipped`, { peephole: true, outputs: 3 }, CLIPS),
  unidirectional(`${SEQUENCE} normalized`, { peephole: true, outputs: 3, normalized: true }),
  unidirectional(`${SEQUENCE} hybrid`, { type: HYBRID, peephole: true, outputs: 3 }),
  unidirectional(`${SEQUENCE} hybrid asymmetric`, { type: HYBRID }, { asymmetric: true }),
  unidirectional('LSTM', { outputs: 3, cifg: true, normalized: true }, CLIPS, [BATCH, INPUTS]),
  unidirectional('LSTM hybrid asymmetric', { type: HYBRID }, { asymmetric: true }, [BATCH, INPUTS]),
  integerLstm('', { cellScale: 2 ** -11 }),
  integerLstm(' with coupled gates, clipped', { cifg: true, cellScale: 2 ** -14 }, { cell_clip: 0.8 }),
  integerLstm(' with a coarse cell', { cellScale: 2 ** -9 }),
  bidirectionalLstm('merged', { peephole: true, outputs: 3 }, { ...CLIPS, merge_outputs: true, time_major: false }),
  bidirectionalLstm('hybrid', { type: HYBRID }, { time_major: true, asymmetric: true }),
  bidirectionalLstm('with a second input for both', {}, { time_major: true }, { second: true, shared: true }),
  bidirectionalLstm('with an input for each', {}, { time_major: true }, { second: true }),
  single('RNN', [input(F32, [BATCH, INPUTS]), ...rnn(F32)], F32, { activation: 'RELU' }, RUNS),
  single(
    'RNN hybrid',
    [input(F32, [BATCH, INPUTS]), ...rnn(HYBRID)],
    F32,
    { activation: 'TANH', asymmetric: true },
    RUNS,
  ),
  single(
    'UNIDIRECTIONAL_SEQUENCE_RNN',
    [input(F32, [BATCH, TIME, INPUTS]), ...rnn(F32)],
    F32,
    { activation: 'TANH' },
    RUNS,
  ),
  single(
    'UNIDIRECTIONAL_SEQUENCE_RNN hybrid',
    [input(F32, [TIME, BATCH, INPUTS]), ...rnn(HYBRID)],
    F32,
    { time_major: true, asymmetric: true },
    RUNS,
  ),
  // With time first, LiteRT runs a hybrid layer once for each step, and misplaces a second input of another width.
  bidirectionalRnn('time first', F32, { time_major: true, activation: 'TANH' }),
  bidirectionalRnn('with a second input', F32, { activation: 'TANH' }, 2),
  bidirectionalRnn('hybrid with a second input', HYBRID, { activation: 'TANH' }, INPUTS),
  bidirectionalRnn('hybrid and merged', HYBRID, { merge_outputs: true, activation: 'RELU', asymmetric: true }),
  single('SVDF', svdf(F32), F32, { rank: 2, activation: 'RELU' }, RUNS),
  single('SVDF hybrid', svdf(HYBRID), F32, { rank: 2, asymmetric: true }, RUNS),
  integerSvdf(),
];
