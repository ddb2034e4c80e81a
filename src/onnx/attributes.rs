//! A node's attributes, copied out of the file.

use super::protobuf::Message;
use super::schema::attribute as field;
use crate::error;
use crate::error::Result;
use crate::graph::builder::size;
use std::ops::Range;

/// One value is a list of one. A writer may leave out a value that is zero or empty.
#[derive(Clone, Default)]
pub struct Attribute {
    pub name: String,
    pub ints: Vec<i64>,
    pub floats: Vec<f32>,
    pub texts: Vec<String>,
    /// Where its tensor or its graph is in the file.
    pub message: Range<usize>,
    pub is_graph: bool,
    /// In a function, the name of the call's attribute that it stands for.
    pub reference: String,
}

impl Attribute {
    pub fn read(mut message: Message) -> Result<Attribute> {
        let mut attribute = Attribute::default();
        while let Some(own) = message.field()? {
            match own.number {
                field::NAME => attribute.name = own.text()?,
                field::REFERENCE => attribute.reference = own.text()?,
                field::INT | field::INTS => own.append_integers(&mut attribute.ints)?,
                field::FLOAT | field::FLOATS => own.append_floats(&mut attribute.floats)?,
                field::STRING | field::STRINGS => attribute.texts.push(own.text()?),
                field::TENSOR | field::GRAPH => {
                    (attribute.is_graph, attribute.message) = (own.number == field::GRAPH, own.bytes)
                }
                _ => {}
            }
        }
        Ok(attribute)
    }

    /// About what a copy of it takes.
    pub fn bytes(&self) -> usize {
        let texts: usize = self.texts.iter().map(|text| size_of::<String>() + text.len()).sum();
        size_of::<Attribute>() + size_of_val(&self.ints[..]) + size_of_val(&self.floats[..]) + texts
    }
}

#[derive(Clone, Default)]
pub struct Attributes(pub Vec<Attribute>);

impl Attributes {
    pub fn of_ints(pairs: &[(&str, i64)]) -> Attributes {
        let attribute =
            |&(name, value): &(&str, i64)| Attribute { name: name.into(), ints: vec![value], ..Attribute::default() };
        Attributes(pairs.iter().map(attribute).collect())
    }

    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().find(|attribute| attribute.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.get(name).map_or(default, |attribute| attribute.ints.first().copied().unwrap_or(0))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.int(name, 0) != 0
    }

    /// An integer that must be given, and be positive.
    pub fn count(&self, name: &str) -> Result<usize> {
        let count = Some(self.int(name, 0)).filter(|&count| count > 0);
        size(count.ok_or_else(|| error!(InvalidModel, "it needs a positive {name}"))?)
    }

    pub fn float(&self, name: &str, default: f32) -> f32 {
        self.get(name).map_or(default, |attribute| attribute.floats.first().copied().unwrap_or(0.0))
    }

    pub fn text<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.texts(name).first().map_or(default, |text| text)
    }

    /// A text that must be one of `choices`, which spaces separate. The first is the default.
    pub fn choice(&self, name: &str, choices: &'static str) -> Result<&'static str> {
        let given = self.text(name, "");
        let chosen = choices.split(' ').find(|&choice| choice == given || given.is_empty());
        chosen.ok_or_else(|| error!(Unsupported, "{name} cannot be \"{given}\""))
    }

    pub fn ints(&self, name: &str) -> &[i64] {
        self.get(name).map_or(&[], |attribute| &attribute.ints)
    }

    pub fn floats(&self, name: &str) -> &[f32] {
        self.get(name).map_or(&[], |attribute| &attribute.floats)
    }

    pub fn texts(&self, name: &str) -> &[String] {
        self.get(name).map_or(&[], |attribute| &attribute.texts)
    }
}
