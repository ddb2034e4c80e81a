//! Attributes as JS sends them: a flat list of doubles.
//!
//! A number or a boolean is itself, a name is its `symbol`, and a list is its length and then its items.
//! A struct is its fields, in order. js/engine/wire.ts is the other end.

use crate::error::Result;
use crate::ops::{Named, symbol};
use crate::tensor::{DType, MAX_RANK, Shape};
use crate::{ensure, error};

pub struct Reader<'a>(&'a [f64]);

impl<'a> Reader<'a> {
    pub fn new(numbers: &'a [f64]) -> Self {
        Reader(numbers)
    }

    pub fn read<T: Decode>(&mut self) -> Result<T> {
        T::decode(self)
    }

    fn integer(&mut self, min: i64, max: i64) -> Result<i64> {
        let number: f64 = self.read()?;
        let integer = number as i64;
        ensure!(
            integer as f64 == number,
            InvalidInput,
            "expected an integer, but got a fraction, a NaN or an infinity"
        );
        ensure!(
            (min..=max).contains(&integer),
            InvalidInput,
            "expected an integer from {min} to {max}, but got {integer}"
        );
        Ok(integer)
    }

    /// The index of the next name among `names`.
    fn choice(&mut self, names: &mut dyn Iterator<Item = &str>) -> Result<usize> {
        let wanted: u32 = self.read()?;
        let found = names.enumerate().find(|(_, name)| symbol(name) == wanted);
        found.map(|(index, _)| index).ok_or_else(|| error!(InvalidInput, "an attribute has an unknown value"))
    }
}

pub trait Decode: Sized {
    fn decode(reader: &mut Reader) -> Result<Self>;
}

impl Decode for f64 {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.0.split_off_first().copied().ok_or_else(|| error!(InvalidInput, "an attribute is missing"))
    }
}

impl Decode for f32 {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(reader.read::<f64>()? as f32)
    }
}

macro_rules! integers {
    ($($type:ty: $min:expr, $max:expr;)*) => {$(
        impl Decode for $type {
            fn decode(reader: &mut Reader) -> Result<Self> {
                Ok(reader.integer($min.into(), $max.into())? as $type)
            }
        }
    )*};
}

integers! {
    usize: 0, i32::MAX;
    isize: i32::MIN, i32::MAX;
    i32: i32::MIN, i32::MAX;
    u32: 0, u32::MAX;
}

impl Decode for bool {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(reader.integer(0, 1)? == 1)
    }
}

impl Decode for DType {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(DType::ALL[reader.choice(&mut DType::ALL.iter().map(|dtype| dtype.name()))?])
    }
}

impl<T: Named> Decode for T {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(T::ALL[reader.choice(&mut T::ALL.iter().map(|(_, name)| *name))?].0)
    }
}

impl<T: Decode> Decode for Vec<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let mut items = Vec::new();
        for _ in 0..reader.read::<usize>()? {
            items.push(reader.read()?);
        }
        Ok(items)
    }
}

impl<T: Decode, const N: usize> Decode for [T; N] {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let items: Vec<T> = reader.read()?;
        items.try_into().map_err(|items: Vec<T>| error!(InvalidInput, "expected {N} values, but got {}", items.len()))
    }
}

impl Decode for Shape {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let (rank, mut dims) = (reader.read()?, [0; MAX_RANK]);
        ensure!(rank <= MAX_RANK, LimitExceeded, "rank {rank} is above the limit of {MAX_RANK}");
        for dim in &mut dims[..rank] {
            *dim = reader.read()?;
        }
        Shape::new(&dims[..rank])
    }
}
