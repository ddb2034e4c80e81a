//! Replaces `memory.copy` and `memory.fill` by calls to functions that do the short ones with loads and stores.
//!
//! Rust moves its structs and short lists that way, thousands of times in planning one shape. V8 leaves wasm for each,
//! and copies shared memory a word at a time.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use walrus::ir::{
    BinaryOp, Call, Const, Instr, InstrSeq, LoadKind, MemArg, StoreKind, UnaryOp, Value, VisitorMut, dfs_pre_order_mut,
};
use walrus::passes::gc;
use walrus::{FunctionBuilder, FunctionId, InstrSeqBuilder, LocalId, MemoryId, Module, ValType};

const VECTOR: i32 = 16;
/// Each of these has a copy of its own, for where it is a constant.
const CONSTANT_SIZES: RangeInclusive<i32> = VECTOR..=16 * VECTOR;
/// A length from one of these up to twice as much is done as two spans of it, which overlap.
const SPANS: [i32; 5] = [64, 32, 16, 8, 4];

/// The parameters of a function that writes bytes.
#[derive(Clone, Copy)]
struct Writer {
    memory: MemoryId,
    to: LocalId,
    /// The address to copy from, or the byte to fill with.
    from: LocalId,
    len: LocalId,
    fills: bool,
}

/// A store of `width` bytes at an offset from the start or, if it is negative, from the end.
#[derive(Clone, Copy)]
struct Piece {
    offset: i32,
    width: i32,
}

impl Writer {
    /// Pushes the address, and gives the rest of it.
    fn address(self, body: &mut InstrSeqBuilder, start: LocalId, offset: i32) -> MemArg {
        body.local_get(start);
        if offset < 0 {
            body.local_get(self.len).binop(BinaryOp::I32Add).i32_const(offset).binop(BinaryOp::I32Add);
        }
        MemArg { align: 1, offset: offset.max(0) as _ }
    }

    /// The source and the target may overlap, so every load comes before the first store.
    fn write(self, body: &mut InstrSeqBuilder, pieces: &[Piece]) {
        let mut stores = Vec::new();
        for &Piece { offset, width } in pieces {
            let place = self.address(body, self.to, offset);
            let (load, store, lane) = match width {
                4 => (
                    LoadKind::I32 { atomic: false },
                    StoreKind::I32 { atomic: false },
                    Some(UnaryOp::I32x4ExtractLane { idx: 0 }),
                ),
                8 => (
                    LoadKind::I64 { atomic: false },
                    StoreKind::I64 { atomic: false },
                    Some(UnaryOp::I64x2ExtractLane { idx: 0 }),
                ),
                _ => (LoadKind::V128, StoreKind::V128, None),
            };
            if self.fills {
                body.local_get(self.from).unop(UnaryOp::I8x16Splat);
                lane.map(|lane| body.unop(lane));
            } else {
                self.address(body, self.from, offset);
                body.load(self.memory, load, place);
            }
            stores.push((store, place));
        }
        for (store, place) in stores.into_iter().rev() {
            body.store(self.memory, store, place);
        }
    }

    /// Takes `to` and `from`.
    fn of_size(self, module: &mut Module, size: i32) -> FunctionId {
        let mut function = FunctionBuilder::new(&mut module.types, &[ValType::I32; 2], &[]);
        let piece = |start: i32| Piece { offset: start.min(size - VECTOR), width: VECTOR };
        let pieces: Vec<_> = (0..size).step_by(VECTOR as usize).map(piece).collect();
        self.write(&mut function.name(format!("copy_{size}")).func_body(), &pieces);
        function.finish(vec![self.to, self.from], &mut module.funcs)
    }

    /// Takes what the instruction does.
    fn of_any_size(self, module: &mut Module) -> FunctionId {
        let mut function = FunctionBuilder::new(&mut module.types, &[ValType::I32; 3], &[]);
        let mut body = function.name(if self.fills { "fill" } else { "copy" }.into()).func_body();
        for span in SPANS {
            let width = span.min(VECTOR);
            let pieces: Vec<_> = (-span..span).step_by(width as usize).map(|offset| Piece { offset, width }).collect();
            body.local_get(self.len).i32_const(span).binop(BinaryOp::I32Sub).i32_const(span).binop(BinaryOp::I32LeU);
            let write_and_return = |then: &mut InstrSeqBuilder| {
                self.write(then, &pieces);
                then.return_();
            };
            body.if_else(None, write_and_return, |_| ());
        }
        body.local_get(self.to).local_get(self.from).local_get(self.len);
        if self.fills {
            body.memory_fill(self.memory)
        } else {
            body.memory_copy(self.memory, self.memory)
        };
        function.finish(vec![self.to, self.from, self.len], &mut module.funcs)
    }
}

struct Replacements {
    copy: FunctionId,
    fill: FunctionId,
    by_size: HashMap<i32, FunctionId>,
}

impl VisitorMut for Replacements {
    fn start_instr_seq_mut(&mut self, sequence: &mut InstrSeq) {
        sequence.instrs.dedup_by(|(next, _), (previous, _)| {
            if let (Instr::Const(Const { value: Value::I32(size) }), Instr::MemoryCopy(_)) = (&*previous, next)
                && let Some(&func) = self.by_size.get(size)
            {
                *previous = Call { func }.into();
                return true;
            }
            false
        });
        for (instruction, _) in &mut sequence.instrs {
            match instruction {
                Instr::MemoryCopy(_) => *instruction = Call { func: self.copy }.into(),
                Instr::MemoryFill(_) => *instruction = Call { func: self.fill }.into(),
                _ => {}
            }
        }
    }
}

pub fn replace(module: &mut Module) {
    let compiled: HashSet<_> = module.funcs.iter().map(|function| function.id()).collect();
    let memory = module.get_memory_id().expect("the engine has one memory");
    let [to, from, len] = [(); 3].map(|()| module.locals.add(ValType::I32));
    let copier = Writer { memory, to, from, len, fills: false };
    let mut replacements = Replacements {
        copy: copier.of_any_size(module),
        fill: Writer { fills: true, ..copier }.of_any_size(module),
        by_size: CONSTANT_SIZES.map(|size| (size, copier.of_size(module, size))).collect(),
    };
    for (_, function) in module.funcs.iter_local_mut().filter(|(id, _)| compiled.contains(id)) {
        dfs_pre_order_mut(&mut replacements, function, function.entry_block());
    }
    gc::run(module);
}
