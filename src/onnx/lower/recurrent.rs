//! LSTM, GRU and RNN. Their products with the input are done for all steps at once.

use super::Lowering;
use super::integer_product::{Quantized, dynamic_matmul};
use super::math::activation;
use super::matmul::product;
use crate::ensure;
use crate::error::Result;
use crate::graph::builder::{along, flat, unsqueeze};
use crate::graph::{Graph, Tensor};
use crate::ops::binary::Function::{Greater, Less, Maximum, Sub};
use crate::ops::epilogue::Hybrid;
use crate::ops::gather::Gather;
use crate::ops::gru::Gru;
use crate::ops::recur::Recur;
use crate::ops::unary::Unary;
use crate::tensor::DType;

/// The places of the inputs.
const WEIGHTS: usize = 1;
const RECURRENT_WEIGHTS: usize = 2;
const BIASES: usize = 3;
const LENGTHS: usize = 4;
const FIRST_OUTPUT: usize = 5;
const FIRST_CELLS: usize = 6;
const PEEPHOLES: usize = 7;
/// Each is followed by its zero points.
const WEIGHTS_SCALES: usize = 8;
const RECURRENT_SCALES: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Rnn,
    Gru,
    Lstm,
    /// With weights of 8 bits, which have their gates last.
    QuantizedLstm,
}

impl Cell {
    /// The file's gates, in the order of the engine's.
    fn gates(self) -> &'static [usize] {
        match self {
            Cell::Rnn => &[0],
            Cell::Gru => &[0, 1, 2],
            Cell::Lstm | Cell::QuantizedLstm => &[0, 2, 3, 1],
        }
    }

    fn default_activations(self) -> &'static [&'static str] {
        match self {
            Cell::Rnn => &["Tanh"],
            Cell::Gru => &["Sigmoid", "Tanh"],
            Cell::Lstm | Cell::QuantizedLstm => &["Sigmoid", "Tanh", "Tanh"],
        }
    }

    /// Puts the gates along an axis in the engine's order.
    fn reorder(self, graph: &mut Graph, x: Tensor, axis: usize) -> Result<Tensor> {
        if self.gates().is_sorted() {
            return Ok(x);
        }
        let gates = graph.split(x, axis, &[x.ty.shape[x.ty.shape.axis(axis as i64)?] / 4; 4])?;
        graph.concat(axis, &self.gates().iter().map(|&gate| gates[gate]).collect::<Vec<_>>())
    }
}

/// Those of each direction in turn. Only the ones that have parameters take them from the lists.
fn activations(l: &Lowering, cell: Cell, directions: usize) -> Result<Vec<Unary>> {
    let defaults = cell.default_activations();
    let [mut alphas, mut betas] =
        ["activation_alpha", "activation_beta"].map(|name| l.options.floats(name).iter().copied());
    let next = |index: usize| {
        let name = l.options.texts("activations").get(index).map_or(defaults[index % defaults.len()], |name| name);
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        let has_beta = is("Affine") || is("HardSigmoid");
        activation(
            name,
            (has_beta || is("LeakyRelu")).then(|| alphas.next()).flatten(),
            has_beta.then(|| betas.next()).flatten(),
        )
    };
    (0..directions * defaults.len()).map(next).collect()
}

/// One direction of a layer.
struct Direction<'a> {
    cell: Cell,
    index: usize,
    activations: &'a [Unary],
    /// For each step and each of the batch, `[time, batch, 1]`, whether it lies inside its sequence, unless all do.
    is_inside: Option<Tensor>,
}

impl Direction<'_> {
    /// This direction's part of an input that has one for each, along `axis`.
    fn own(&self, l: &mut Lowering, input: usize, axis: usize) -> Result<Option<Tensor>> {
        let Some(all) = l.optional(input)? else { return Ok(None) };
        let mut dims = all.ty.shape.to_vec();
        dims.remove(all.ty.shape.axis(axis as i64)?);
        l.graph.slice(all, axis, self.index, 1)?.reshape(&dims).map(Some)
    }

    fn weights(&self, l: &mut Lowering, input: usize, axis: usize) -> Result<Tensor> {
        l.tensor(input)?;
        let own = self.own(l, input, 0)?.expect("it is present");
        self.cell.reorder(l.graph, own, axis)
    }

    fn quantized(&self, l: &mut Lowering, input: usize, scales: usize) -> Result<Quantized> {
        let mut parameter = |input: usize| {
            l.tensor(input)?;
            let own = self.own(l, input, 0)?.expect("it is present");
            if own.ty.count() == 1 { Ok(own) } else { self.cell.reorder(l.graph, own, 0) }
        };
        let (scales, zero_points) = (parameter(scales)?, parameter(scales + 1)?);
        Ok(Quantized { values: self.weights(l, input, 1)?, scales, zero_points: Some(zero_points), axis: 1 })
    }

    /// Takes `[time, batch, inputs]`. Gives `[time, batch, cells]`, the last output, and an LSTM's last cells.
    fn run(&self, l: &mut Lowering, x: Tensor) -> Result<Vec<Tensor>> {
        let (mut given, recurrent, hybrid) = if self.cell == Cell::QuantizedLstm {
            let given =
                self.quantized(l, WEIGHTS, WEIGHTS_SCALES).and_then(|weights| dynamic_matmul(l, x, weights, None))?;
            let recurrent = self.quantized(l, RECURRENT_WEIGHTS, RECURRENT_SCALES)?.real(l.graph)?;
            (given, l.graph.swap_axes(recurrent, 0, 1)?, Hybrid::Asymmetric)
        } else {
            let given = self.weights(l, WEIGHTS, 0).and_then(|weights| product(l.graph, x, weights, true))?;
            (given, self.weights(l, RECURRENT_WEIGHTS, 0)?, Hybrid::Widen)
        };
        let [width, cells] = recurrent.ty.shape.fixed("the recurrent weights")?;
        let batch_axis = usize::from(l.options.flag("layout"));
        let mut first = |input: usize| match self.own(l, input, batch_axis)? {
            Some(state) => Ok(state),
            None => l.graph.filled(0.0, DType::F32, &[x.ty.shape[1], cells]),
        };
        let states = [first(FIRST_OUTPUT)?, first(FIRST_CELLS)?];
        let biases = self.own(l, BIASES, 0)?.map_or_else(|| l.graph.filled(0.0, DType::F32, &[2 * width]), Ok)?;
        let peepholes = self.own(l, PEEPHOLES, 0)?;
        biases.ty.shape.fixed::<1>("a direction's part of the biases")?;
        peepholes.map(|own| own.ty.shape.fixed::<1>("a direction's part of the peepholes")).transpose()?;
        let graph = &mut *l.graph;
        let biases = graph.split(biases, 0, &[width; 2])?;
        if self.cell == Cell::Gru {
            let op = Gru {
                gate_activation: self.activations[0],
                activation: self.activations[1],
                resets_after: l.options.flag("linear_before_reset"),
            };
            let weights = graph.split(recurrent, 0, &[width.saturating_sub(cells), cells])?;
            let given = graph.add(given, biases[0])?;
            return graph.apply_all(op.into(), &[given, weights[0], weights[1], biases[1], states[0]]);
        }
        let bias = graph.add(biases[0], biases[1]).and_then(|bias| self.cell.reorder(graph, bias, 0))?;
        given = graph.add(given, bias)?;
        let nothing = graph.filled(0.0, DType::F32, &[0])?;
        let mut operands = [given, recurrent, states[0], states[1], nothing, nothing, nothing, nothing, nothing];
        if let Some(peepholes) = peepholes {
            // The cell's own gate, which is the file's last, has none.
            operands[4] = graph
                .pad_axis(peepholes, 0, [0, cells as i64], None)
                .and_then(|all| self.cell.reorder(graph, all, 0))?;
        }
        if let (Some(is_inside), 4) = (self.is_inside, self.cell.gates().len()) {
            // Beyond its sequence, a cell admits nothing and forgets nothing.
            let frozen =
                graph.floats(&[f32::MIN, f32::MAX, 0.0, 0.0]).and_then(|gates| graph.repeat(gates, 0, cells, width))?;
            operands[0] = graph.select(is_inside, given, frozen)?;
        }
        let (gate_activation, activation) = (self.activations[0], self.activations[self.activations.len() - 1]);
        ensure!(
            self.activations[1..].iter().all(|own| *own == activation),
            Unsupported,
            "its last two activations must be the same"
        );
        let op =
            Recur { gates: self.cell.gates().len(), gate_activation, activation, clips: [0.0; 2], hybrid, fixed: None };
        graph.apply_all(op.into(), &operands)
    }
}

/// The sequences' lengths, unless all are known to be whole.
fn lengths(l: &mut Lowering, time: usize) -> Result<Option<Tensor>> {
    let Some(lengths) = l.optional(LENGTHS)? else { return Ok(None) };
    let are_whole = l.graph.is_constant(&lengths) && l.sizes(LENGTHS)?.iter().all(|&len| len == time);
    if are_whole { Ok(None) } else { l.graph.cast(flat(lengths)?, DType::I32).map(Some) }
}

/// Zeroes the outputs beyond each sequence, and takes the last output from its end.
fn cut_to_lengths(graph: &mut Graph, results: &mut [Tensor], lengths: Tensor, is_inside: Tensor) -> Result<()> {
    results[0] = graph.mask(is_inside, results[0], 0.0)?;
    let ends = graph.with_integer(Sub, lengths, 1).and_then(|ends| graph.with_integer(Maximum, ends, 0))?;
    let by_batch = graph.swap_axes(results[0], 0, 1)?;
    results[1] = graph.apply(Gather { axis: 1, batch_dims: 1 }, &[by_batch, ends])?;
    if let Some(cells) = results.get_mut(2) {
        let has_steps = graph.with_integer(Greater, along(lengths, 0, 2)?, 0)?;
        *cells = graph.mask(has_steps, *cells, 0.0)?;
    }
    Ok(())
}

pub fn layer(l: &mut Lowering, cell: Cell) -> Result<()> {
    ensure!(!l.options.flag("input_forget"), Unsupported, "input_forget must be 0");
    let is_batch_first = l.options.flag("layout");
    let x = l.stored(0)?;
    x.ty.shape.fixed::<3>("the input")?;
    let x = if is_batch_first { l.graph.swap_axes(x, 0, 1)? } else { x };
    let direction = l.options.choice("direction", "forward reverse bidirectional")?;
    let directions = if direction == "bidirectional" { 2 } else { 1 };
    let activations = activations(l, cell, directions)?;
    let lengths = lengths(l, x.ty.shape[0])?;
    let steps = l.graph.positions(x.ty.shape[0], 0, 3)?;
    let is_inside = lengths.map(|lengths| l.graph.binary(Less, steps, along(lengths, 1, 3)?)).transpose()?;
    let mut outputs = [Vec::new(), Vec::new(), Vec::new()];
    for (index, activations) in activations.chunks(cell.default_activations().len()).enumerate() {
        let turn = |graph: &mut Graph, x: Tensor| match lengths {
            _ if index == 0 && direction != "reverse" => Ok(x),
            Some(lengths) => graph.reverse_sequence(x, lengths, 0, 1),
            None => graph.flip(x, 0),
        };
        let mut results = turn(l.graph, x).and_then(|x| Direction { cell, index, activations, is_inside }.run(l, x))?;
        if let Some((lengths, is_inside)) = lengths.zip(is_inside) {
            cut_to_lengths(l.graph, &mut results, lengths, is_inside)?;
        }
        results[0] = turn(l.graph, results[0])?;
        for (output, result) in outputs.iter_mut().zip(results) {
            output.push(unsqueeze(result, -3)?);
        }
    }
    for parts in outputs.iter().filter(|parts| !parts.is_empty()) {
        let rank = parts[0].ty.shape.len();
        let y = if let [only] = parts[..] { only } else { l.graph.concat(rank - 3, parts)? };
        let y = if is_batch_first { l.graph.move_axis(y, rank - 2, 0)? } else { y };
        l.give(y)?;
    }
    Ok(())
}
