use crate::error::Result;
use crate::{bail, ensure};
use std::fmt;
use std::ops::Deref;

pub const MAX_RANK: usize = 12;
pub const MAX_ELEMENTS: usize = i32::MAX as usize;

/// Dimensions whose product, zeros left out, is at most `MAX_ELEMENTS`: no product of some of them overflows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    rank: usize,
    dims: [usize; MAX_RANK],
}

impl Shape {
    pub fn new(dims: &[usize]) -> Result<Self> {
        let rank = dims.len();
        Shape::check_rank(rank)?;
        let mut shape = Shape { rank, dims: [0; MAX_RANK] };
        shape.dims[..rank].copy_from_slice(dims);
        let count = dims.iter().fold(1usize, |count, &dim| count.saturating_mul(dim.max(1)));
        ensure!(count <= MAX_ELEMENTS, LimitExceeded, "shape {shape} is above the limit of {MAX_ELEMENTS} elements");
        Ok(shape)
    }

    pub fn check_rank(rank: usize) -> Result<()> {
        ensure!(rank <= MAX_RANK, LimitExceeded, "rank {rank} is above the limit of {MAX_RANK}");
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.iter().product()
    }

    /// The last dimension; 1 for a scalar.
    pub fn channels(&self) -> usize {
        self.last().copied().unwrap_or(1)
    }

    /// Resolves an axis that may count from the end.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        let rank = self.rank as i64;
        ensure!((-rank..rank).contains(&axis), InvalidInput, "axis {axis} is out of range for shape {self}");
        Ok(axis.rem_euclid(rank) as usize)
    }

    /// The element counts before, along and after an axis.
    pub fn around(&self, axis: usize) -> [usize; 3] {
        [self[..axis].iter().product(), self[axis], self[axis + 1..].iter().product()]
    }

    /// Row-major strides, in elements, in the first `rank` places.
    pub fn strides(&self) -> [usize; MAX_RANK] {
        let mut strides = [0; MAX_RANK];
        let mut stride = 1;
        for axis in (0..self.rank).rev() {
            strides[axis] = stride;
            stride *= self[axis];
        }
        strides
    }

    /// The strides that read this shape as one of a higher or equal rank that it broadcasts to.
    pub fn broadcast_strides(&self, rank: usize) -> [usize; MAX_RANK] {
        let mut strides = [0; MAX_RANK];
        for (axis, stride) in self.strides()[..self.rank].iter().enumerate() {
            strides[rank - self.rank + axis] = if self[axis] == 1 { 0 } else { *stride };
        }
        strides
    }

    /// The shape that both broadcast to, by NumPy's rule.
    pub fn broadcast(&self, other: &Shape) -> Result<Shape> {
        let (mut long, short) = if self.rank >= other.rank { (*self, other) } else { (*other, self) };
        for (dim, &with) in long.dims[long.rank - short.rank..].iter_mut().zip(short.iter()) {
            match (*dim, with) {
                (1, _) => *dim = with,
                (_, 1) => {}
                _ if *dim == with => {}
                _ => bail!(InvalidInput, "operands could not be broadcast together with shapes {self} and {other}"),
            }
        }
        Shape::new(&long)
    }

    /// The dimensions of a tensor, called `what` in the error, that must have rank `N`.
    pub fn fixed<const N: usize>(&self, what: &str) -> Result<[usize; N]> {
        self.expect_rank(N, what)?;
        Ok(std::array::from_fn(|axis| self.dims[axis]))
    }

    fn expect_rank(&self, rank: usize, what: &str) -> Result<()> {
        ensure!(self.rank == rank, InvalidInput, "{what} must have rank {rank}, but has shape {self}");
        Ok(())
    }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.dims[..self.rank]
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        List(self).fmt(f)
    }
}

/// Shows numbers as `[1,2,3]` in a message.
pub struct List<'a, T>(pub &'a [T]);

impl<T: fmt::Display> fmt::Display for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("[")?;
        for (index, item) in self.0.iter().enumerate() {
            write!(f, "{}{item}", if index == 0 { "" } else { "," })?;
        }
        f.write_str("]")
    }
}
