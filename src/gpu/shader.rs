//! Assembles one kernel's WGSL from bodies in shaders/, with its bindings and parameters.
//! Only names and numbers of our own go into the text; sizes and floats are parameters.

use super::format::Format;
use super::{FAULT, Place, Precision};
use crate::kernels::copy::{Axis, simplify};
use crate::tensor::{Shape, TensorType};
use std::fmt::Display;

/// The text of a file in shaders/.
macro_rules! wgsl {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/gpu/shaders/", $name, ".wgsl"))
    };
}
pub(super) use wgsl;

/// The invocations in a workgroup, as in shaders/main.wgsl.
pub const WORKGROUP: usize = 64;

#[derive(Clone, Copy)]
pub struct Operand {
    pub ty: TensorType,
    pub format: Format,
    pub place: Place,
}

/// What is known of the four positions that are read together.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// They are those of one stored quad.
    Quad,
    Same,
    Scattered,
}

impl Access {
    /// For consecutive positions in runs that start and end at multiples of these lengths.
    pub fn in_runs(lengths: &[usize]) -> Access {
        if lengths.iter().all(|length| length.is_multiple_of(4)) { Access::Quad } else { Access::Scattered }
    }

    /// For a quad of a tensor that reads another through simplified `axes`.
    pub fn through(offset: usize, axes: &[Axis]) -> Access {
        let Some((last, outer)) = axes.split_last() else { return Access::Same };
        let whole = outer.is_empty() || last.len.is_multiple_of(4);
        let aligned = offset.is_multiple_of(4) && outer.iter().all(|axis| axis.stride % 4 == 0);
        match last.stride {
            0 if whole => Access::Same,
            1 if whole && aligned => Access::Quad,
            _ => Access::Scattered,
        }
    }
}

#[derive(Default)]
pub struct Shader {
    code: String,
    fields: String,
    /// Statements that use each binding, so that the pipeline's layout has them all.
    uses: String,
    /// Whether the kernel's `at` may be other positions than those of a stored quad.
    ragged: bool,
    pub parameters: Vec<u32>,
    pub bindings: Vec<Place>,
}

impl Shader {
    pub fn add(&mut self, code: &str) -> &mut Self {
        self.code.push_str(code);
        self.code.push('\n');
        self
    }

    /// A value that is compiled in. Each different one makes another pipeline.
    pub fn constant(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.add(&format!("const {name} = {value};"))
    }

    /// Adds a field to the parameters `p`, and gives the expression that reads it. An empty name makes one up.
    pub fn parameter(&mut self, name: &str, ty: &str, words: &[u32]) -> String {
        let name = if name.is_empty() { format!("word{}", self.parameters.len()) } else { name.into() };
        self.fields += &format!("{name}: {ty}, ");
        self.parameters.extend(words);
        format!("p.{name}")
    }

    pub fn sizes(&mut self, sizes: &[(&str, usize)]) -> &mut Self {
        for &(name, size) in sizes {
            self.parameter(name, "i32", &[size as u32]);
        }
        self
    }

    pub fn integer(&mut self, value: i32) -> String {
        self.parameter("", "i32", &[value as u32])
    }

    pub fn float(&mut self, name: &str, value: f32) -> String {
        self.parameter(name, "f32", &[value.to_bits()])
    }

    /// An array of `vec4i`.
    pub fn table(&mut self, name: &str, rows: &[[usize; 4]]) -> &mut Self {
        self.parameters.resize(self.parameters.len().next_multiple_of(4), 0);
        let mut words: Vec<u32> = rows.as_flattened().iter().map(|&size| size as u32).collect();
        words.resize(words.len().max(4), 0);
        self.parameter(name, &format!("array<vec4i, {}>", words.len() / 4), &words);
        self
    }

    fn bind(&mut self, name: &str, mode: &str, ty: &str, place: Place) -> &mut Self {
        self.bindings.push(place);
        self.uses += &format!("_ = &{name}; ");
        let binding = self.bindings.len();
        self.add(&format!("@group(0) @binding({binding}) var<storage, {mode}> {name}: {ty};"))
    }

    /// Defines `<name>_read(at)` and, for `Access::Quad`, `<name>_quad(index)`.
    pub fn read(&mut self, name: &str, operand: &Operand, access: Access) -> &mut Self {
        let Format { stored, load, scalar, .. } = operand.format;
        let by_word = access != Access::Quad && operand.format.is_plain();
        let one = |lane: &str| match by_word {
            true => format!("{name}[at.{lane}]"),
            false => format!("{name}_quad(at.{lane} >> 2)[at.{lane} & 3]"),
        };
        let four = match access {
            Access::Quad => format!("{name}_quad(at.x >> 2)"),
            Access::Same => format!("vec4({})", one("x")),
            Access::Scattered => format!("vec4({})", ["x", "y", "z", "w"].map(one).join(", ")),
        };
        self.bind(name, "read", &format!("array<{}>", if by_word { scalar } else { stored }), operand.place);
        if !by_word {
            self.add(&format!("fn {name}_quad(quad: i32) -> vec4<{scalar}> {{ return load_{load}({name}[quad]); }}"));
        }
        self.add(&format!("fn {name}_read(at: vec4i) -> vec4<{scalar}> {{ return {four}; }}"))
    }

    /// Defines `y_write(first, count, v)` and the type `Value`. Unless every write is a whole stored quad, the output
    /// must be float32, whose elements can be written one by one.
    pub fn write(&mut self, operand: &Operand, whole_quads: bool) -> &mut Self {
        let Format { stored, store, scalar, .. } = operand.format;
        self.ragged = !whole_quads;
        let (element, body) = match whole_quads {
            true => (stored, format!("y[first >> 2] = store_{store}(v);")),
            false => (scalar, "for (var lane = 0; lane < min(count, 4); lane++) { y[first + lane] = v[lane]; }".into()),
        };
        self.bind("y", "read_write", &format!("array<{element}>"), operand.place)
            .add(&format!("alias Value = vec4<{scalar}>;\nfn y_write(first: i32, count: i32, v: Value) {{ {body} }}"))
    }

    /// Lets the kernel `report` a fault, which says that it comes from `origin`.
    pub fn faults(&mut self, origin: usize) -> &mut Self {
        self.bind("fault", "read_write", "array<atomic<i32>, 4>", FAULT)
            .sizes(&[("origin", origin)])
            .add(wgsl!("fault"))
    }

    /// Defines `<name>(at)`: where `axes` lead for each of four positions.
    pub fn strided(&mut self, name: &str, axes: &[Axis]) -> &mut Self {
        let mut body = String::new();
        for (index, axis) in axes.iter().enumerate().rev() {
            let len = if index > 0 { self.integer(axis.len as i32) } else { String::new() };
            let along = if index > 0 { format!("rest % {len}") } else { "rest".into() };
            if axis.stride != 0 {
                body += &format!("sum += {along} * {}; ", self.integer(axis.stride as i32));
            }
            if index > 0 {
                body += &format!("rest /= {len}; ");
            }
        }
        self.add(&format!("fn {name}(at: vec4i) -> vec4i {{ var rest = at; var sum = vec4(0); {body}return sum; }}"))
    }

    /// Binds an operand, and gives the expression for the elements that a view of it has `at` four positions.
    pub fn view(&mut self, operand: &Operand, offset: usize, axes: &[Axis]) -> String {
        let name = format!("in{}", self.bindings.len());
        let access =
            if self.ragged && operand.ty.count() > 1 { Access::Scattered } else { Access::through(offset, axes) };
        self.read(&name, operand, access).strided(&format!("{name}_source"), axes);
        let offset = if offset == 0 { String::new() } else { format!(" + {}", self.integer(offset as i32)) };
        format!("{name}_read({name}_source(at){offset})")
    }

    pub fn broadcast(&mut self, operand: &Operand, to: &Shape) -> String {
        self.view(operand, 0, &broadcast_axes(&operand.ty.shape, to))
    }

    pub fn text(&self, precision: Precision) -> String {
        let Shader { code, fields, uses, .. } = self;
        let uniform = format!("struct Parameters {{ {fields}}}\n@group(0) @binding(0) var<uniform> p: Parameters;");
        let bind_all = format!("fn bind_all() {{ _ = &p; {uses}}}");
        [prelude(precision).as_str(), wgsl!("main"), wgsl!("math"), &uniform, &bind_all, code].join("\n")
    }

    /// Without an entry point or parameters.
    pub fn declarations(&self) -> String {
        prelude(Precision::Full) + &self.code
    }
}

fn prelude(precision: Precision) -> String {
    [if precision == Precision::Native { wgsl!("native") } else { wgsl!("packed") }, wgsl!("formats")].concat()
}

/// The simplified axes that read a tensor of shape `from` as one of shape `to`.
pub fn broadcast_axes(from: &Shape, to: &Shape) -> Vec<Axis> {
    let strides = from.broadcast_strides(to.len());
    simplify(&to.iter().zip(strides).map(|(&len, stride)| Axis { len, stride: stride as isize }).collect::<Vec<_>>())
}
