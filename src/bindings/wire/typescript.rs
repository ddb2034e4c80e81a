//! Generates what TypeScript must know of the engine. The files are checked in, and tests/generated.rs holds them.

use super::call::MAILBOX_LENGTH;
use super::ops::op_layouts;
use super::reader::Layout;
use crate::error::Kind;
use crate::pool::MAX_THREADS;
use crate::tensor::DType;
use std::collections::BTreeMap;

const HEADER: &str = "// Generated from src/bindings/wire by: UPDATE_GENERATED=1 cargo test --test generated\n";

fn quoted(names: &[&str], separator: &str) -> String {
    names.iter().map(|name| format!("'{name}'")).collect::<Vec<_>>().join(separator)
}

/// js/engine/constants.ts
pub fn constants() -> String {
    let dtypes = quoted(&DType::ALL.map(DType::name), ", ");
    let codes = quoted(&Kind::ALL.map(Kind::code), " | ");
    format!(
        "{HEADER}
/** The engine knows a dtype by its index here. */
export const DTYPES = [{dtypes}] as const;

export type EngineErrorCode = {codes};

/** The numbers in a call to a registry, or in its reply. */
export const MAILBOX_LENGTH = {MAILBOX_LENGTH};

export const MAX_THREADS = {MAX_THREADS};
"
    )
}

/// js/engine/ops.ts
pub fn ops() -> String {
    let mut types = Types::default();
    let mut signatures = String::new();
    let mut writers = String::new();
    for (code, (name, layout)) in op_layouts().iter().enumerate() {
        let Layout::Struct(_, fields) = layout else { unreachable!("an operator is a struct") };
        let mut attributes = Vec::new();
        let mut body = format!("    at = writeNumber(wire, at, {code});\n");
        for (index, (field, layout)) in fields.iter().enumerate() {
            let label = if *field == "function" { "fn".into() } else { camel_case(field) };
            attributes.push(format!("{label}: {}", types.declare(layout)));
            body += &format!("    at = {};\n", write(layout, &format!("attributes[{index}]")));
        }
        let parameters = if fields.is_empty() { "wire, at" } else { "wire, at, attributes" };
        signatures += &format!("  {name}: [{}];\n", attributes.join(", "));
        writers += &format!("  {name}({parameters}) {{\n{body}    return at;\n  }},\n");
    }
    let declarations: String = types.0.into_values().collect();
    format!(
        "{HEADER}import {{ writeList, writeNumber, writeNumbers, type Writer }} from './wire.js';

/** Each operator's attributes. src/ops documents them. */
export interface Ops {{
{signatures}}}

export const WRITERS: {{ [Name in keyof Ops]: Writer<Ops[Name]> }} = {{
{writers}}};
{declarations}"
    )
}

/// The declarations of the named types, by name.
#[derive(Default)]
struct Types(BTreeMap<String, String>);

impl Types {
    /// Gives the TypeScript type, and declares it with its writer if it has a name.
    fn declare(&mut self, layout: &Layout) -> String {
        let (name, declaration) = match layout {
            Layout::Number => return "number".into(),
            Layout::Bool => return "boolean".into(),
            Layout::List(item) => return format!("ReadonlyArray<{}>", self.declare(item)),
            Layout::Choice(path, choices) => {
                let name = type_name(path);
                let codes: String =
                    choices.iter().enumerate().map(|(code, choice)| format!("  {choice}: {code},\n")).collect();
                let table = format!("{name}Codes");
                let text = format!("\nconst {table} = {{\n{codes}}};\nexport type {name} = keyof typeof {table};\n");
                (name, text)
            }
            Layout::Struct(path, fields) => {
                let name = type_name(path);
                let mut members = String::new();
                let mut body = String::new();
                for (field, layout) in fields {
                    let field = camel_case(field);
                    members += &format!("  {field}: {};\n", self.declare(layout));
                    body += &format!("  at = {};\n", write(layout, &format!("value.{field}")));
                }
                let writer = format!("function write{name}(wire: Float64Array, at: number, value: {name}): number");
                let text =
                    format!("\nexport interface {name} {{\n{members}}}\n\n{writer} {{\n{body}  return at;\n}}\n");
                (name, text)
            }
        };
        let earlier = self.0.insert(name.clone(), declaration.clone());
        assert!(earlier.is_none_or(|earlier| earlier == declaration), "two types are named {name}");
        name
    }
}

/// An expression that writes `value` at `at`, and gives the position after it.
fn write(layout: &Layout, value: &str) -> String {
    match layout {
        Layout::Number => format!("writeNumber(wire, at, {value})"),
        Layout::Bool => format!("writeNumber(wire, at, Number({value}))"),
        Layout::Choice(path, _) => format!("writeNumber(wire, at, {}Codes[{value}])", type_name(path)),
        Layout::Struct(path, _) => format!("write{}(wire, at, {value})", type_name(path)),
        Layout::List(item) => match &**item {
            Layout::Number => format!("writeNumbers(wire, at, {value})"),
            Layout::Struct(path, _) => format!("writeList(wire, at, {value}, write{})", type_name(path)),
            other => format!("writeList(wire, at, {value}, (wire, at, item) => {})", write(other, "item")),
        },
    }
}

/// The last name of a Rust path. `unary::Function` is `UnaryFunction`, since JS has a `Function` of its own.
fn type_name(path: &str) -> String {
    match path.rsplit("::").collect::<Vec<_>>()[..] {
        ["Function", module, ..] => camel_case(&format!("_{module}_function")),
        [name, ..] => name.into(),
        [] => unreachable!("a split gives at least one part"),
    }
}

fn camel_case(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let first = words.next().unwrap_or_default().to_string();
    words.fold(first, |text, word| text + &word[..1].to_uppercase() + &word[1..])
}
