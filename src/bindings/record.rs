//! Structured results, which JS gets as plain objects with named fields.

use js_sys::{Array, Object, Reflect};
use wasm_bindgen::prelude::*;

/// A field's type is declared to TypeScript as Rust spells it, so each type that has `ToJs` has an alias here.
#[wasm_bindgen(typescript_custom_section)]
const ALIASES: &str = "type bool = boolean;
type f32 = number;
type f64 = number;
type i32 = number;
type u32 = number;
type usize = number;
type String = string;
type Option<T> = T | undefined;
type Vec<T> = T[];";

pub trait ToJs {
    fn to_js(&self) -> JsValue;
}

macro_rules! primitives {
    ($($type:ty),*) => {$(
        impl ToJs for $type {
            fn to_js(&self) -> JsValue {
                JsValue::from(*self)
            }
        }
    )*};
}

primitives!(bool, f32, f64, i32, u32, usize);

impl ToJs for String {
    fn to_js(&self) -> JsValue {
        JsValue::from_str(self)
    }
}

impl<T: ToJs> ToJs for Option<T> {
    fn to_js(&self) -> JsValue {
        self.as_ref().map_or(JsValue::UNDEFINED, T::to_js)
    }
}

impl<T: ToJs> ToJs for Vec<T> {
    fn to_js(&self) -> JsValue {
        let array = Array::new();
        self.iter().for_each(|item| _ = array.push(&item.to_js()));
        array.into()
    }
}

pub fn object(fields: &[(&str, &dyn ToJs)]) -> JsValue {
    let object = Object::new();
    for (name, value) in fields {
        // A plain object takes any property.
        _ = Reflect::set(&object, &JsValue::from_str(name), &value.to_js());
    }
    object.into()
}

/// Defines a struct with `ToJs`, and a TypeScript interface of the same name and fields. An export that gives one names
/// it: `#[wasm_bindgen(unchecked_return_type = "RawStep[]")] pub fn profile(&self) -> JsValue { steps.to_js() }`.
macro_rules! record {
    ($($(#[doc = $doc:literal])* struct $name:ident {
        $($(#[doc = $field_doc:literal])* $field:ident: $type:ty,)*
    })*) => {$(
        $(#[doc = $doc])*
        pub struct $name {
            $($(#[doc = $field_doc])* pub $field: $type,)*
        }

        impl $crate::bindings::record::ToJs for $name {
            fn to_js(&self) -> ::wasm_bindgen::JsValue {
                $crate::bindings::record::object(&[$((stringify!($field), &self.$field),)*])
            }
        }

        const _: () = {
            #[::wasm_bindgen::prelude::wasm_bindgen(typescript_custom_section)]
            const INTERFACE: &str = concat!(
                $("//", $doc, "\n",)*
                "export interface ", stringify!($name), " {\n",
                $($("    //", $field_doc, "\n",)* "    ", stringify!($field), ": ", stringify!($type), ";\n",)*
                "}"
            );
        };
    )*};
}

pub(super) use record;
