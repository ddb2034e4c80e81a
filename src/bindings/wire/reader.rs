//! Reads values from the wire.

use crate::error::Result;
use crate::named::Named;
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

    /// The next name, as an index below `count`.
    pub fn choice(&mut self, count: usize) -> Result<usize> {
        self.read()
            .ok()
            .filter(|&index| index < count)
            .ok_or_else(|| error!(InvalidInput, "an attribute has an unknown value"))
    }
}

/// How a type lies on the wire. A name is a Rust path.
#[cfg(not(target_arch = "wasm32"))]
pub enum Layout {
    Number,
    Bool,
    Choice(&'static str, Vec<&'static str>),
    List(Box<Layout>),
    Struct(&'static str, Vec<(&'static str, Layout)>),
}

pub trait Decode: Sized {
    fn decode(reader: &mut Reader) -> Result<Self>;

    #[cfg(not(target_arch = "wasm32"))]
    fn layout() -> Layout {
        Layout::Number
    }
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

    #[cfg(not(target_arch = "wasm32"))]
    fn layout() -> Layout {
        Layout::Bool
    }
}

impl Decode for DType {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(DType::ALL[reader.choice(DType::ALL.len())?])
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn layout() -> Layout {
        Layout::Choice("DType", DType::ALL.map(DType::name).to_vec())
    }
}

impl<T: Named> Decode for T {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(T::ALL[reader.choice(T::ALL.len())?].0)
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn layout() -> Layout {
        Layout::Choice(std::any::type_name::<T>(), T::ALL.iter().map(|(_, name)| *name).collect())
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

    #[cfg(not(target_arch = "wasm32"))]
    fn layout() -> Layout {
        Layout::List(Box::new(T::layout()))
    }
}

impl<T: Decode, const N: usize> Decode for [T; N] {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let items: Vec<T> = reader.read()?;
        items.try_into().map_err(|items: Vec<T>| error!(InvalidInput, "expected {N} values, but got {}", items.len()))
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn layout() -> Layout {
        Vec::<T>::layout()
    }
}

impl Decode for Shape {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let rank: usize = reader.read()?;
        let mut dims = [0; MAX_RANK];
        ensure!(rank <= MAX_RANK, LimitExceeded, "rank {rank} is above the limit of {MAX_RANK}");
        for dim in &mut dims[..rank] {
            *dim = reader.read()?;
        }
        Shape::new(&dims[..rank])
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn layout() -> Layout {
        Vec::<usize>::layout()
    }
}
