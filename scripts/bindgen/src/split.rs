//! Moves the ONNX reader out of the engine into a side module, which a page fetches only for an ONNX file.
//!
//! The engine reaches the reader only through its table of functions. Those slots are emptied, and whatever is then
//! dead moves with them. The side module imports all that stayed, and fills the slots as it is instantiated.

use std::collections::HashSet;
use walrus::ir::Value;
use walrus::passes::gc;
use walrus::{
    ConstExpr, ElementItems, ElementKind, ExportItem, FunctionBuilder, FunctionId, FunctionKind, GlobalKind,
    ImportKind, ImportedFunction, Module, Result, TableId,
};

/// The namespace of the side module's imports.
const ENGINE: &str = "engine";

fn is_reader(module: &Module, function: FunctionId) -> bool {
    module.funcs.get(function).name.as_ref().is_some_and(|name| name.contains("::onnx::"))
}

/// Each function that is in a table, with that table and its slot.
fn slots(module: &mut Module) -> impl Iterator<Item = (TableId, i32, &mut FunctionId)> {
    let segments = module.elements.iter_mut().filter_map(|segment| match (&segment.kind, &mut segment.items) {
        (&ElementKind::Active { table, offset: ConstExpr::Value(Value::I32(first)) }, ElementItems::Functions(all)) => {
            Some((first..).zip(all).map(move |(slot, function)| (table, slot, function)))
        }
        _ => None,
    });
    segments.flatten()
}

/// The engine and the side module.
pub fn split(wasm: &[u8]) -> Result<[Module; 2]> {
    // Both are parsed from the same bytes, so an item has the same index in each.
    let (mut engine, mut side) = (Module::from_buffer(wasm)?, Module::from_buffer(wasm)?);
    remove_reader(&mut engine);
    keep_reader(&mut side, &engine.funcs.iter().map(|function| function.id().index()).collect());
    for (number, import) in side.imports.iter_mut().enumerate() {
        import.name = number.to_string();
        let item = same_item(&engine, &import.kind);
        engine.exports.add(&import.name, item);
    }
    Ok([engine, side])
}

fn remove_reader(engine: &mut Module) {
    let reader: HashSet<_> = engine.funcs.iter().map(|own| own.id()).filter(|&own| is_reader(engine, own)).collect();
    let mut trap = FunctionBuilder::new(&mut engine.types, &[], &[]);
    trap.func_body().unreachable();
    let trap = trap.finish(Vec::new(), &mut engine.funcs);
    for (.., function) in slots(engine).filter(|(.., function)| reader.contains(function)) {
        *function = trap;
    }
    gc::run(engine);
}

/// `stayed` has the indices of the engine's functions.
fn keep_reader(side: &mut Module, stayed: &HashSet<usize>) {
    let mut filled: Vec<_> = slots(side).map(|(table, slot, function)| (table, slot, *function)).collect();
    filled.retain(|&(.., function)| is_reader(side, function));
    side.start = None;
    side.exports = Default::default();
    side.imports = Default::default();
    side.elements = Default::default();
    side.data = Default::default();

    for function in side.funcs.iter_mut().filter(|function| stayed.contains(&function.id().index())) {
        let import = side.imports.add(ENGINE, "", function.id());
        function.kind = FunctionKind::Import(ImportedFunction { import, ty: function.ty() });
    }
    for table in side.tables.iter_mut() {
        table.import = Some(side.imports.add(ENGINE, "", table.id()));
        table.elem_segments.clear();
    }
    for memory in side.memories.iter_mut() {
        memory.import = Some(side.imports.add(ENGINE, "", memory.id()));
        memory.data_segments.clear();
    }
    for global in side.globals.iter().map(|global| global.id()).collect::<Vec<_>>() {
        side.globals.get_mut(global).kind = GlobalKind::Import(side.imports.add(ENGINE, "", global));
    }
    for (table, slot, function) in filled {
        let offset = ConstExpr::Value(Value::I32(slot));
        side.elements.add(ElementKind::Active { table, offset }, ElementItems::Functions(vec![function]));
    }
    gc::run(side);
}

/// The engine's item that the side module imports as `kind`.
fn same_item(engine: &Module, kind: &ImportKind) -> ExportItem {
    macro_rules! among {
        ($items:ident, $id:ident) => {
            engine.$items.iter().map(|item| item.id()).find(|own| own.index() == $id.index()).map(ExportItem::from)
        };
    }
    let found = match kind {
        ImportKind::Function(id) => among!(funcs, id),
        ImportKind::Table(id) => among!(tables, id),
        ImportKind::Memory(id) => among!(memories, id),
        ImportKind::Global(id) => among!(globals, id),
        ImportKind::Tag(id) => among!(tags, id),
    };
    found.expect("the engine keeps what the reader imports")
}
