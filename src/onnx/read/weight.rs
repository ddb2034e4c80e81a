//! Reads a tensor's type, and finds where its values are.

use super::parser::Parser;
use crate::error::Result;
use crate::graph::builder::size;
use crate::kernels::cast::{Overflow, cast};
use crate::memory::Buffer;
use crate::model::{FileRange, MAX_PORTS, Missing, Reader, Role, TensorDef};
use crate::onnx::element::Element;
use crate::onnx::protobuf::{Message, for_varints};
use crate::onnx::schema::{entry, tensor as field};
use crate::tensor::{DType, Shape, TensorType};
use crate::{ensure, error};
use std::ops::Range;
use std::rc::Rc;

const EXTERNAL: u64 = 1;

#[derive(Default)]
struct TensorProto {
    dims: Vec<i64>,
    code: i64,
    raw: Option<Range<usize>>,
    is_external: bool,
    location: String,
    offset: u64,
    length: Option<u64>,
}

impl TensorProto {
    fn read(mut message: Message) -> Result<TensorProto> {
        let mut proto = TensorProto::default();
        while let Some(own) = message.field()? {
            match own.number {
                field::DIMS => own.append_integers(&mut proto.dims)?,
                field::DATA_TYPE => proto.code = own.value as i64,
                field::RAW_DATA => proto.raw = Some(own.bytes).filter(|bytes| !bytes.is_empty()),
                field::DATA_LOCATION => proto.is_external = own.value == EXTERNAL,
                field::EXTERNAL_DATA => proto.read_entry(own.message())?,
                _ => {}
            }
        }
        Ok(proto)
    }

    fn read_entry(&mut self, message: Message) -> Result<()> {
        let text = |number| message.clone().find(number)?.map_or(Ok(String::new()), |field| field.text());
        let (key, value) = (text(entry::KEY)?, text(entry::VALUE)?);
        let number = || value.parse().map_err(|_| error!(InvalidModel, "the {key} of its data is \"{value}\""));
        match &key[..] {
            "offset" => self.offset = number()?,
            "length" => self.length = Some(number()?),
            "location" => self.location = value,
            _ => {}
        }
        Ok(())
    }
}

/// A weight in a file.
struct Stored {
    element: Element,
    count: usize,
    /// Its bytes or, if `is_listed`, the whole message, which has the values in its lists.
    range: FileRange,
    is_listed: bool,
}

impl Stored {
    fn stored_dtype(&self) -> DType {
        match self.element {
            Element::Plain(dtype) | Element::Packed(dtype, _) => dtype,
            Element::Bfloat16 => DType::U16,
        }
    }

    fn bytes(&self) -> u64 {
        let bits = self.element.packed_bits().unwrap_or(8 * self.stored_dtype().size());
        (self.count as u64 * bits as u64).div_ceil(8)
    }

    fn fetch(&self) -> Result<Buffer> {
        let (dtype, packed_bits) = (self.stored_dtype(), self.element.packed_bits());
        let stored = match self.is_listed {
            true => FileRange::decode(dtype, self.count, packed_bits, &mut |to| self.read_lists(to)),
            false => self.range.read_elements(dtype, self.count, packed_bits),
        }?;
        if self.element.computed() == dtype {
            return Ok(stored);
        }
        let mut floats = Buffer::new(self.count.saturating_mul(size_of::<f32>()))?;
        if self.element == Element::Bfloat16 {
            floats.chunks_mut(4).zip(stored.chunks(2)).for_each(|(to, half)| to[2..].copy_from_slice(half));
        } else {
            cast(&stored, dtype, &mut floats, DType::F32, Overflow::Saturate, &mut []);
        }
        Ok(floats)
    }

    /// Floats are listed as their bytes. Anything else is a varint for each element, or for each byte of packed ones.
    fn read_lists(&self, to: &mut [u8]) -> Result<()> {
        let FileRange { reader, bytes } = &self.range;
        let width = self.stored_dtype().size();
        let mut message = Message::new(reader, bytes.clone());
        let mut filled = 0usize;
        while let Some(own) = message.field()? {
            if matches!(own.number, field::FLOAT_DATA | field::DOUBLE_DATA) {
                if let Some(part) = to.get_mut(filled..filled.saturating_add(own.bytes.len())) {
                    reader.read(own.bytes.start, part)?;
                }
                filled = filled.saturating_add(own.bytes.len());
            } else if matches!(own.number, field::INT32_DATA | field::INT64_DATA | field::UINT64_DATA) {
                let mut varints = Buffer::new(own.bytes.len())?;
                reader.read(own.bytes.start, &mut varints)?;
                for_varints(&varints, &mut |value| {
                    if let Some(part) = to.get_mut(filled..filled.saturating_add(width)) {
                        part.copy_from_slice(&value.to_le_bytes()[..width]);
                    }
                    filled = filled.saturating_add(width);
                })?;
            }
        }
        ensure!(
            filled == to.len(),
            InvalidModel,
            "a weight of {} elements lists {} values",
            self.count,
            filled / width
        );
        Ok(())
    }
}

impl Parser<'_> {
    /// Makes a tensor the weight that a `TensorProto` describes.
    pub(super) fn weight(&mut self, tensor: usize, message: Range<usize>, missing: &mut Missing) -> Result<()> {
        let outcome = self.define_weight(tensor, message, missing);
        outcome.map_err(|error| error.at(&format_args!("tensor {}", self.model.tensors[tensor])))
    }

    fn define_weight(&mut self, tensor: usize, message: Range<usize>, missing: &mut Missing) -> Result<()> {
        let proto = TensorProto::read(Message::new(self.reader, message.clone()))?;
        let element = match Element::of(proto.code) {
            Ok(element) => element,
            Err(name) => {
                missing.add(format_args!("weights of type {name}"));
                return Ok(());
            }
        };
        Shape::check_rank(proto.dims.len())?;
        let dims = proto.dims.iter().map(|&dim| size(dim)).collect::<Result<Vec<_>>>()?;
        let ty = TensorType::new(element.computed(), &dims)?;
        let is_listed = proto.raw.is_none() && !proto.is_external;
        let range = FileRange::new(self.reader, proto.raw.clone().unwrap_or(message));
        let mut stored = Stored { element, count: ty.count(), range, is_listed };
        let needed = stored.bytes();
        if proto.is_external {
            let end = proto.offset.saturating_add(needed);
            ensure!(end <= u32::MAX.into(), LimitExceeded, "its data lies beyond the limit of 4 GiB in its file");
            stored.range = FileRange::new(self.external_file(proto.location)?, proto.offset as usize..end as usize);
        }
        let held = proto.length.filter(|_| proto.is_external).unwrap_or(stored.range.bytes.len() as u64);
        // A list takes at least a byte for each element, or for four of two bits.
        let fits = if is_listed { held >= stored.count as u64 / 4 } else { held == needed };
        ensure!(fits, InvalidModel, "it is {ty}, but has {held} bytes");
        let weight = self.model.add_weight(Box::new(move || stored.fetch()));
        let def = &mut self.model.tensors[tensor];
        *def = TensorDef::new(std::mem::take(&mut def.name), ty, Role::Weight(weight));
        def.packed_bits = element.packed_bits();
        Ok(())
    }

    fn external_file(&mut self, path: String) -> Result<&Rc<Reader>> {
        ensure!(!path.is_empty(), InvalidModel, "its data is external, but has no location");
        let files = &mut self.model.files;
        let index = self.file_indices.get(&path).copied().unwrap_or(files.len());
        if index == files.len() {
            ensure!(index <= MAX_PORTS, LimitExceeded, "the model is above the limit of {MAX_PORTS} external files");
            files.push(Reader::external(path.clone()));
            self.file_indices.insert(path, index);
        }
        Ok(&files[index])
    }
}
