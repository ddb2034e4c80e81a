//! LSTM, RNN and SVDF. Their products with the input are done for all steps at once.

use super::Lowering;
use super::product::{Product, hybrid_dtype};
use crate::error::Result;
use crate::graph::Tensor;
use crate::graph::builder::{flat, requantized, unsqueeze};
use crate::kernels::fixed_point::Multiplier;
use crate::model::Role;
use crate::ops::binary::{Function, UNBOUNDED};
use crate::ops::epilogue::{Epilogue, Hybrid};
use crate::ops::matmul::MatMul;
use crate::ops::recur::{Fixed, Recur};
use crate::ops::reduce::Reduction;
use crate::ops::unary::{self, Unary};
use crate::tensor::{DType, Quant, TensorType};
use crate::{bail, ensure};

const SIGMOID: Unary = Unary { function: unary::Function::Sigmoid, params: [0.0; 2] };

const NONE: usize = usize::MAX;

/// Which of the node's inputs one direction of a layer uses. An LSTM's first gate may be absent.
#[derive(Clone, Copy)]
struct Layer {
    gates: usize,
    /// The first of the weights. The others follow in the schema's order.
    weights: usize,
    /// The last output. An LSTM's cells follow it.
    state: usize,
    /// The first gain of layer normalization, and the first weights for a second input.
    gains: usize,
    auxiliary: usize,
    asymmetric: bool,
}

impl Layer {
    fn bias(&self) -> usize {
        self.weights + if self.gates == 1 { 2 } else { 11 }
    }

    /// The inputs from `first` on, one for each gate that is present.
    fn each(&self, l: &Lowering, first: usize) -> impl Iterator<Item = usize> + use<> {
        (usize::from(self.gates > 1 && !l.has(self.weights))..self.gates).map(move |gate| first.saturating_add(gate))
    }
}

/// The real values of a weight.
fn weight(l: &mut Lowering, input: usize) -> Result<Tensor> {
    let mut stored = l.stored(input)?;
    if hybrid_dtype(&stored.ty) == stored.ty.dtype {
        return l.real(input);
    }
    stored.ty.dtype = DType::I8;
    l.graph.dequantize(stored)
}

/// The stored integers, less their zero point, as floats.
fn steps(l: &mut Lowering, x: Tensor) -> Result<Tensor> {
    let zero_point = x.ty.quant.map_or(0, |quant| quant.zero_point);
    l.graph.dequantize(requantized(x, Some(Quant { scale: 1.0, zero_point })))
}

/// The reverse of `steps`.
fn from_steps(l: &mut Lowering, x: Tensor, to: &TensorType) -> Result<Tensor> {
    l.graph.convert_to(x, &to.with_quant(to.quant.map(|quant| Quant { scale: 1.0, ..quant })))
}

fn times_weights(l: &mut Lowering, x: Tensor, inputs: [usize; 2], asymmetric: bool) -> Result<Tensor> {
    let product = Product::new(l, x, inputs, 0, None)?;
    let hybrid = if l.state.widened { Hybrid::Widen } else { product.hybrid(asymmetric) };
    product.apply(l, MatMul { transposed: true, hybrid, epilogue: product.epilogue(UNBOUNDED) }.into())
}

fn keep(l: &mut Lowering, input: usize, value: Tensor) -> Result<()> {
    let def = l.def(input)?;
    ensure!(def.role == Role::Variable, InvalidModel, "the state {def} is not a variable");
    let value = l.graph.convert_to(value, &def.ty)?.reshape(&def.ty.shape)?;
    l.scope.assign(l.tensor(input)?, Tensor { id: value.id, ty: def.receive(&value.ty)? });
    Ok(())
}

/// A state as a row for each of the batch.
fn rows(x: Tensor, batch: usize) -> Result<Tensor> {
    ensure!(
        batch > 0 && x.ty.count().is_multiple_of(batch),
        InvalidInput,
        "the state {} is not for a batch of {batch}",
        x.ty
    );
    x.reshape(&[batch, x.ty.count() / batch])
}

/// The real values of some inputs, end to end. Among others that are present, an absent one stands for `cells` zeros.
fn joined(l: &mut Lowering, inputs: &mut dyn Iterator<Item = usize>, cells: usize) -> Result<Tensor> {
    let (mut parts, mut any, zero) = (Vec::new(), false, l.graph.scalar(0.0, DType::F32)?);
    for input in inputs {
        any |= l.has(input);
        parts.push(if l.has(input) { flat(weight(l, input)?)? } else { l.graph.broadcast(zero, &[cells])? });
    }
    if any { l.graph.concat(0, &parts) } else { l.graph.broadcast(zero, &[0]) }
}

/// Takes and gives `[time, batch, channels]`.
fn run_layer(l: &mut Lowering, layer: Layer, x: Tensor, second: Option<Tensor>) -> Result<Tensor> {
    let [_, batch, _] = x.ty.shape.fixed("the input")?;
    let (lstm, normalizes) = (layer.gates > 1, l.has(layer.gains.saturating_add(1)));
    let (mut given, mut recurrent) = (Vec::new(), Vec::new());
    for weights in layer.each(l, layer.weights) {
        let gate = weights - layer.weights;
        let bias = if normalizes { NONE } else { layer.bias() + gate };
        let mut sums = times_weights(l, x, [weights, bias], layer.asymmetric)?;
        if let Some(second) = second {
            let more = times_weights(l, second, [layer.auxiliary + gate, NONE], layer.asymmetric)?;
            sums = l.graph.binary(Function::Add, sums, more)?;
        }
        given.push(sums);
        recurrent.push(weight(l, weights + layer.gates)?);
    }
    let (gates, cells) = (given.len(), given[0].ty.shape.channels());
    let (last, state) = (l.real(layer.state)?, l.real(layer.state + usize::from(lstm))?);
    let mut inputs = vec![l.graph.concat(2, &given)?, l.graph.concat(0, &recurrent)?];
    inputs.extend([rows(last, batch)?, rows(state, batch)?]);
    let optional = |offset: usize| if lstm { layer.weights + offset } else { NONE };
    let peepholes = [optional(8), optional(9), NONE, optional(10)];
    inputs.push(joined(l, &mut peepholes.into_iter().skip(4 - gates), cells)?);
    for first in [layer.gains, if normalizes { layer.bias() } else { NONE }] {
        inputs.push(joined(l, &mut layer.each(l, first), cells)?);
    }
    for input in [optional(15), optional(16)] {
        inputs.push(if l.has(input) { weight(l, input)? } else { joined(l, &mut std::iter::empty(), 0)? });
    }
    let quantized = l.def(layer.weights + layer.gates + usize::from(lstm))?.ty.quant.is_some() && !l.state.widened;
    let hybrid = match (quantized, layer.asymmetric) {
        (false, _) => Hybrid::Widen,
        (true, false) => Hybrid::Symmetric,
        (true, true) => Hybrid::Asymmetric,
    };
    let clips = if lstm { [l.options.float("cell_clip"), l.options.float("proj_clip")] } else { [0.0; 2] };
    let clamp = Unary::clamp(l.clamp()?);
    let activation = l.state.activation.take().map_or(clamp, Unary::new);
    let results = l
        .graph
        .apply_all(Recur { gates, gate_activation: SIGMOID, activation, clips, hybrid, fixed: None }.into(), &inputs)?;
    for state in 0..=usize::from(lstm) {
        keep(l, layer.state + state, results[1 + state])?;
    }
    Ok(results[0])
}

fn quant(l: &Lowering, input: usize) -> Result<Quant> {
    let def = l.def(input)?;
    let Some(quant) = def.quant() else { bail!(InvalidModel, "{def} must have one scale") };
    Ok(quant)
}

/// The int8 LSTM that converters write, bit for bit as in LiteRT. Gives nothing for a layer of another form.
fn integer_lstm(l: &mut Lowering, layer: Layer, x: Tensor) -> Result<Option<Tensor>> {
    let hidden = l.state.operator.intermediates.get(4).and_then(|&tensor| l.tensors[tensor].quant());
    let plain = ![10, 16, 21].iter().any(|&input| l.has(input)) && l.state.operator.intermediates.len() == 5;
    let (last, state) = (l.stored(layer.state)?, l.stored(layer.state + 1)?);
    let dtypes = [x.ty.dtype, last.ty.dtype, state.ty.dtype, l.def(2)?.ty.dtype];
    let (true, Some(hidden), [DType::I8, DType::I8, DType::I16, DType::I8]) = (plain, hidden, dtypes) else {
        return Ok(None);
    };
    let (cell_scale, output, batch) = (quant(l, layer.state + 1)?.scale, quant(l, layer.state)?, x.ty.shape[1]);
    let Some(cell_bits) = (0..=6).find(|bits| (cell_scale * 32768.0 / (1 << bits) as f32 - 1.0).abs() < 1e-3) else {
        return Ok(None);
    };
    let (x_steps, mut given, mut recurrent, mut to_gate) = (steps(l, x)?, Vec::new(), Vec::new(), Vec::new());
    for input in layer.each(l, layer.weights) {
        let (weights, bias, own) = (l.stored(input)?, l.stored(input + 11)?, l.stored(input + 4)?);
        let (one, channels) = (l.graph.scalar(1.0, DType::F32)?, bias.ty.count());
        let operands = [x_steps, weights, l.graph.broadcast(one, &[channels])?, l.graph.cast(flat(bias)?, DType::F32)?];
        let epilogue = Epilogue { scale: true, bias: true, ..Epilogue::default() };
        let op = MatMul { transposed: true, hybrid: Hybrid::Widen, epilogue };
        given.push(l.graph.apply(op, &operands)?);
        recurrent.push(l.graph.cast(own, DType::F32)?);
        let scales = [quant(l, input)?.scale * quant(l, 0)?.scale, quant(l, input + 4)?.scale * output.scale];
        to_gate.push(scales.map(|scale| Multiplier::new(scale * 4096.0)));
    }
    let mut inputs = vec![l.graph.concat(2, &given)?, l.graph.concat(0, &recurrent)?];
    inputs.extend([rows(steps(l, last)?, batch)?, rows(steps(l, state)?, batch)?]);
    inputs.resize(9, joined(l, &mut std::iter::empty(), 0)?);
    let to_output = Multiplier::new(1.0 / hidden.scale / (1 << 30) as f32);
    let fixed = Fixed { to_gate, cell_bits, to_output, output_range: [-128, 127].map(|end| end - output.zero_point) };
    let (activation, clips) =
        (Unary::new(unary::Function::Tanh), [(l.options.float("cell_clip") / cell_scale).trunc(), 0.0]);
    let op = Recur {
        gates: given.len(),
        gate_activation: SIGMOID,
        activation,
        clips,
        hybrid: Hybrid::Widen,
        fixed: Some(Box::new(fixed)),
    };
    let results = l.graph.apply_all(op.into(), &inputs)?;
    for (index, ty) in [last.ty, state.ty].iter().enumerate() {
        let value = from_steps(l, results[1 + index], ty)?;
        keep(l, layer.state + index, requantized(value, ty.quant))?;
    }
    from_steps(l, results[0], &last.ty).map(Some)
}

/// Between the node's layout and `[time, batch, channels]`.
fn by_time(l: &mut Lowering, x: Tensor, time_major: bool) -> Result<Tensor> {
    if time_major { Ok(x) } else { l.graph.swap_axes(x, 0, 1) }
}

/// A layer in one direction. An input of rank 2 is one step.
fn forward(l: &mut Lowering, layer: Layer, time_major: bool) -> Result<()> {
    let stored = l.stored(0)?;
    let single = stored.ty.shape.len() == 2;
    let x = if single { unsqueeze(stored, 0)? } else { by_time(l, stored, time_major)? };
    x.ty.shape.fixed::<3>("the input")?;
    let exact = if layer.gates > 1 && x.ty.quant.is_some() { integer_lstm(l, layer, x)? } else { None };
    let y = match exact {
        Some(y) => y,
        None => {
            let x = if x.ty.quant.is_some() { l.graph.dequantize(x)? } else { l.graph.cast(x, DType::F32)? };
            run_layer(l, layer, x, None)?
        }
    };
    if single { l.give_as(y, &y.ty.shape[1..]) } else { by_time(l, y, time_major).and_then(|y| l.give(y)) }
}

const LSTM: Layer = Layer { gates: 4, weights: 1, state: 18, gains: 20, auxiliary: NONE, asymmetric: false };
const RNN: Layer = Layer { gates: 1, weights: 1, state: 4, gains: NONE, auxiliary: NONE, asymmetric: false };

pub fn lstm(l: &mut Lowering) -> Result<()> {
    ensure!(!l.options.flag("kernel_type"), Unsupported, "the BASIC kernel type is not supported");
    forward(l, Layer { asymmetric: l.options.flag("asymmetric"), ..LSTM }, true)
}

pub fn sequence_lstm(l: &mut Lowering) -> Result<()> {
    ensure!(!l.options.flag("diagonal_recurrent"), Unsupported, "diagonal recurrent weights are not supported");
    forward(l, Layer { asymmetric: l.options.flag("asymmetric"), ..LSTM }, l.options.flag("time_major"))
}

pub fn rnn(l: &mut Lowering) -> Result<()> {
    forward(l, Layer { asymmetric: l.options.flag("asymmetric"), ..RNN }, true)
}

pub fn sequence_rnn(l: &mut Lowering) -> Result<()> {
    forward(l, Layer { asymmetric: l.options.flag("asymmetric"), ..RNN }, l.options.flag("time_major"))
}

/// A second input goes to both directions if there are weights for it. Otherwise the backward one reads it alone.
fn bidirectional(l: &mut Lowering, layers: [Layer; 2], second: usize, time_major: bool, merges: bool) -> Result<()> {
    let mut inputs = Vec::new();
    for input in [0, if l.has(second) { second } else { 0 }] {
        inputs.push(l.input(input).and_then(|x| by_time(l, x, time_major))?);
    }
    let shares = l.has(layers[0].auxiliary + layers[0].gates - 1);
    let ahead = run_layer(l, layers[0], inputs[0], shares.then_some(inputs[1]))?;
    let reversed = [l.graph.flip(inputs[0], 0)?, l.graph.flip(inputs[1], 0)?];
    let back = run_layer(l, layers[1], reversed[usize::from(!shares)], shares.then_some(reversed[1]))?;
    let mut outputs = vec![ahead, l.graph.flip(back, 0)?];
    if merges {
        outputs = vec![l.graph.concat(2, &outputs)?];
    }
    outputs.into_iter().try_for_each(|y| by_time(l, y, time_major).and_then(|y| l.give(y)))
}

pub fn bidirectional_lstm(l: &mut Lowering) -> Result<()> {
    let ahead = Layer { state: 35, gains: NONE, auxiliary: 40, asymmetric: l.options.flag("asymmetric"), ..LSTM };
    let (back, time_major) =
        (Layer { weights: 18, state: 37, auxiliary: 44, ..ahead }, l.options.long_or("time_major", 1) as u8 != 0);
    bidirectional(l, [ahead, back], 39, time_major, l.options.flag("merge_outputs"))
}

pub fn bidirectional_rnn(l: &mut Lowering) -> Result<()> {
    let ahead = Layer { auxiliary: 10, asymmetric: l.options.flag("asymmetric"), ..RNN };
    let back = Layer { weights: 5, state: 8, auxiliary: 11, ..ahead };
    bidirectional(l, [ahead, back], 9, l.options.flag("time_major"), l.options.flag("merge_outputs"))
}

/// Each filter remembers its last responses, and weighs them by their age. A unit sums `rank` filters.
pub fn svdf(l: &mut Lowering) -> Result<()> {
    let (x, by_age, rank) = (l.input(0)?, weight(l, 2)?, l.size_option("rank")?);
    let ([batch, _], [filters, memory]) = (x.ty.shape.fixed("the input")?, by_age.ty.shape.fixed("the time weights")?);
    ensure!(rank > 0 && memory > 0 && filters % rank == 0, InvalidInput, "rank {rank} does not fit {}", by_age.ty);
    let responses = times_weights(l, x, [1, NONE], l.options.flag("asymmetric"))?;
    let responses = l.graph.convert_to(responses, &l.def(4)?.ty)?.reshape(&[batch, filters, 1])?;
    let older = l.stored(4)?.reshape(&[batch, filters, memory])?;
    let older = l.graph.slice(older, 2, 1, memory - 1)?;
    let state = l.graph.concat(2, &[older, responses])?;
    keep(l, 4, state)?;
    let state = l.graph.dequantize(state)?;
    let terms = l.graph.binary(Function::Mul, state, by_age)?.reshape(&[batch, filters / rank, rank * memory])?;
    let mut y = l.graph.reduce(Reduction::Sum, terms, 2)?;
    if l.has(3) {
        y = l.real(3).and_then(|bias| l.graph.binary(Function::Add, y, bias))?;
    }
    // LiteRT's integer kernel demands RELU in the options, and then does not apply it.
    if l.def(0)?.ty.quant.is_some() { l.give(y) } else { l.give_activated(y) }
}
