//! Writes a graph as expressions.

use crate::support::*;
use std::cell::RefCell;
use whippet::ops::binary::{self, Binary, Function::*};
use whippet::ops::lrn::Lrn;
use whippet::ops::reduce::{Reduce, Reduction};
use whippet::ops::unary::{self, Unary};
use whippet::ops::view::View;

pub struct Sketch {
    graph: RefCell<Graph>,
    inputs: RefCell<Vec<Data>>,
    /// Whether weights are lasting inputs, as in TensorFlow.js, or constants.
    lasting: bool,
}

#[derive(Clone, Copy)]
pub struct Term<'a>(pub &'a Sketch, pub Tensor);

impl Sketch {
    pub fn new(lasting: bool) -> Self {
        Sketch { graph: RefCell::default(), inputs: RefCell::default(), lasting }
    }

    /// The graph that computes `output`, and the values of its inputs.
    pub fn finish(&self, output: Term) -> (Graph, Vec<Data>) {
        (Graph { outputs: vec![output.1], ..self.graph.take() }, self.inputs.take())
    }

    fn random(&self, dims: &[usize]) -> Data {
        let values = Random::seeded(self.graph.borrow().values.len() as u32).floats(dims).values::<f32>();
        Data::new(DType::F32, dims, &values.iter().map(|value| 5.0 * value).collect::<Vec<_>>())
    }

    pub fn input(&self, dims: &[usize]) -> Term<'_> {
        self.input_of(self.random(dims))
    }

    pub fn input_of(&self, data: Data) -> Term<'_> {
        self.inputs.borrow_mut().push(data.clone());
        Term(self, self.graph.borrow_mut().input(data.ty, self.lasting))
    }

    pub fn weight(&self, dims: &[usize]) -> Term<'_> {
        self.weight_of(self.random(dims))
    }

    pub fn weight_of(&self, data: Data) -> Term<'_> {
        if self.lasting { self.input_of(data) } else { self.constant(data) }
    }

    pub fn constant(&self, data: Data) -> Term<'_> {
        Term(self, self.graph.borrow_mut().constant(data.ty, data.storage().into()))
    }
}

impl<'a> Term<'a> {
    pub fn apply(self, op: impl Into<Op>, others: &[Term]) -> Self {
        let inputs: Vec<Tensor> = [self.1].into_iter().chain(others.iter().map(|term| term.1)).collect();
        Term(self.0, self.0.graph.borrow_mut().apply(op, &inputs).unwrap())
    }

    pub fn scalar(self, value: f32) -> Self {
        self.0.constant(Data::new(DType::F32, &[], &[value]))
    }

    pub fn of(self, function: unary::Function) -> Self {
        self.apply(Unary::new(function), &[])
    }

    pub fn with(self, function: binary::Function, other: Term) -> Self {
        self.apply(Binary::new(function), &[other])
    }

    pub fn relu(self, top: f32) -> Self {
        self.apply(Unary::clamp([0.0, top]), &[])
    }

    pub fn reduce(self, function: Reduction, axes: &[usize], keep_dims: bool) -> Self {
        self.apply(Reduce { function, axes: axes.to_vec(), keep_dims, output: None }, &[])
    }

    pub fn by_row(self, function: Reduction) -> Self {
        self.reduce(function, &[self.1.ty.shape.len() - 1], true)
    }

    pub fn reshape(self, dims: &[usize]) -> Self {
        Term(self.0, self.1.reshape(dims).unwrap())
    }

    pub fn transpose(self, order: &[usize]) -> Self {
        self.apply(View::transpose(&self.1.ty.shape, order).unwrap(), &[])
    }

    /// An operator that needs its channels last.
    pub fn across_channels(self) -> Self {
        self.apply(Lrn { radius: 1, bias: 1.0, alpha: 0.1, beta: 0.5 }, &[])
    }
}

macro_rules! arithmetic {
    ($($function:ident $method:ident,)*) => {$(
        impl<'a> std::ops::$function for Term<'a> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.with($function, other)
            }
        }

        impl std::ops::$function<f32> for Term<'_> {
            type Output = Self;
            fn $method(self, other: f32) -> Self {
                self.with($function, self.scalar(other))
            }
        }
    )*};
}

arithmetic! { Add add, Sub sub, Mul mul, Div div, }
