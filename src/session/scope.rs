//! The values of a model's tensors while its nodes are lowered to one graph.

use super::constants::Constants;
use crate::error::{Error, Result};
use crate::graph::{Graph, Source, Tensor};
use crate::model::{Model, Scope};
use crate::ops::Storage;
use crate::tensor::TensorType;
use crate::{ensure, error};

/// Of one input whose values are read while planning.
const MAX_READ_VALUES: usize = 1 << 18;
/// About what it costs a lowering to read one of those values, and act on it.
const WORK_PER_READ_VALUE: u64 = 16;

/// A tensor that has a value when the graph starts.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub ty: TensorType,
    /// Known only during a run.
    pub value: Option<&'a Storage>,
    /// Whether an earlier graph had it as a small constant, as it has whatever follows from shapes alone.
    pub is_static: bool,
}

pub type Outside<'a> = &'a dyn Fn(usize) -> Option<Given<'a>>;

/// A tensor from outside. The graph is right only for this type and, if planning read it, for this value.
pub struct Guard {
    pub tensor: usize,
    pub ty: TensorType,
    pub value: Option<Vec<u8>>,
}

pub struct Bindings<'a> {
    pub model: &'a Model,
    pub constants: &'a Constants,
    outside: Outside<'a>,
    /// One for each input of the graph.
    pub guards: Vec<Guard>,
    /// The state that the graph gives new values.
    pub assigned: Vec<usize>,
    /// Whether the last error says only that a node cannot be lowered until those before it have run.
    pub must_wait: bool,
    /// Whether such a node will be lowered again.
    pub can_wait: bool,
    /// A sum of the hashes of the values that lowerings have read.
    pub read_digest: u64,
    /// For each of the model's tensors, 1 more than its index in `values`.
    indices: Vec<u32>,
    /// Each with the tensor that it was bound to.
    values: Vec<(usize, Tensor)>,
}

impl<'a> Bindings<'a> {
    pub fn new(model: &'a Model, constants: &'a Constants, outside: Outside<'a>) -> Self {
        Bindings {
            model,
            constants,
            outside,
            guards: Vec::new(),
            assigned: Vec::new(),
            must_wait: false,
            can_wait: false,
            read_digest: 0,
            indices: Vec::new(),
            values: Vec::new(),
        }
    }

    pub fn bind(&mut self, tensor: usize, value: Tensor) {
        if self.indices.is_empty() {
            self.indices = vec![0; self.model.tensors.len()];
        }
        self.values.push((tensor, value));
        self.indices[tensor] = self.values.len() as u32;
    }

    /// Every value that a tensor was given, in order.
    pub fn bound(&self) -> &[(usize, Tensor)] {
        &self.values
    }

    /// The error of a node that cannot be lowered yet.
    pub fn wait_for(&mut self, what: &str) -> Error {
        self.must_wait = true;
        error!(Unsupported, "{what} depends on values that are known only during a run")
    }

    /// The bytes of a value, if it is a constant, or an input of the graph during a run.
    pub fn peek(&mut self, graph: &Graph, value: &Tensor) -> Result<Option<Vec<u8>>> {
        Ok(match &graph.values[value.id] {
            Source::Constant(storage) => Some(storage.bytes()?.to_vec()),
            &Source::Input { index, .. } => {
                let Some(guard) = self.guards.get_mut(index) else { return Ok(None) };
                let Some(storage) = (self.outside)(guard.tensor).and_then(|given| given.value) else { return Ok(None) };
                Some(guard.value.insert(storage.bytes()?.to_vec()).clone())
            }
            Source::Node => None,
        })
    }
}

impl Scope for Bindings<'_> {
    fn get(&mut self, graph: &mut Graph, tensor: usize) -> Result<Tensor> {
        if let Some(&index @ 1..) = self.indices.get(tensor) {
            return Ok(self.values[index as usize - 1].1);
        }
        if let Some((ty, weight)) = self.constants.get(tensor) {
            return Ok(graph.weight(ty, weight));
        }
        let Given { ty, is_static, .. } = (self.outside)(tensor).ok_or_else(|| self.model.has_no_value(tensor))?;
        let mut value = graph.input(ty, false);
        self.guards.push(Guard { tensor, ty, value: None });
        // Arithmetic on shapes thus goes on folding, where it would otherwise end the graph again.
        if is_static && let Some(bytes) = self.peek(graph, &value)? {
            value = graph.constant_of(ty, &bytes)?;
        }
        self.bind(tensor, value);
        Ok(value)
    }

    fn assign(&mut self, state: usize, value: Tensor) {
        self.bind(state, value);
        if !self.assigned.contains(&state) {
            self.assigned.push(state);
        }
    }

    fn can_wait(&self) -> bool {
        self.can_wait
    }

    fn read(&mut self, graph: &Graph, value: &Tensor) -> Result<Vec<u8>> {
        ensure!(value.ty.count() <= MAX_READ_VALUES, LimitExceeded, "{} is too large to describe a shape", value.ty);
        if let Some(meter) = &graph.meter {
            meter.spend_unbounded(WORK_PER_READ_VALUE * value.ty.count() as u64)?;
        }
        let bytes = self.peek(graph, value)?.ok_or_else(|| self.wait_for("a shape or an axis"))?;
        let hash = bytes.iter().fold(0, |hash: u64, &byte| hash.wrapping_mul(257).wrapping_add(byte.into()));
        self.read_digest = self.read_digest.wrapping_add(hash);
        Ok(bytes)
    }
}
