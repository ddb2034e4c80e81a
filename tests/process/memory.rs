//! Fails each allocation in turn. The entries get the same treatment under wasm, in tests/node/robustness.
#![cfg(not(target_arch = "wasm32"))]

use whippet::cpu::Plan;
use whippet::eager::Registry;
use whippet::error::{Kind, Result};
use whippet::graph::Graph;
use whippet::graph::passes::optimize;
use whippet::memory::{Buffer, allocator};
use whippet::ops::Storage;
use whippet::ops::concat::Concat;
use whippet::ops::view::View;
use whippet::tensor::{DType, Shape, TensorType};

/// With the heap full from any of its allocations on, `work` must give its usual result or the error, and leak nothing.
fn fail_each_allocation(work: &dyn Fn() -> Result<Vec<u8>>) {
    let before = allocator::allocations();
    let expected = work().unwrap();
    let (count, live) = ((allocator::allocations() - before) as u32, allocator::live_bytes());
    let mut errors = 0;
    for spared in 0..count {
        allocator::fail_after(Some(spared));
        let outcome = work().map(|bytes| bytes == expected).map_err(|error| error.kind());
        allocator::fail_after(None);
        assert!(matches!(outcome, Ok(true) | Err(Kind::OutOfMemory)), "{outcome:?} after {spared} allocations");
        assert_eq!(allocator::live_bytes(), live, "a leak after {spared} allocations");
        errors += u32::from(outcome.is_err());
    }
    // The reserve sees the last few through.
    assert!(errors + 8 >= count && errors > 0, "only {errors} of {count} allocations gave the error");
}

fn ramp() -> Result<Buffer> {
    let mut bytes = Buffer::new(4 * 100 * 100)?;
    bytes.iter_mut().zip(0u32..).for_each(|(byte, at)| *byte = (at % 251) as u8);
    Ok(bytes)
}

fn plan_and_run() -> Result<Vec<u8>> {
    let mut graph = Graph::default();
    let x = graph.input(TensorType::new(DType::I32, &[100, 100])?, false);
    let turned = graph.apply(View::transpose(&x.ty.shape, &[1, 0])?, &[x])?;
    graph.outputs = vec![graph.concat(1, &[x, turned].repeat(15))?];
    optimize(&mut graph, &|_| true)?;
    let (plan, input) = (Plan::new(graph)?, Storage::new(ramp()?));
    let mut outputs = [Buffer::new(plan.outputs()[0].bytes()?)?];
    plan.run(&|_| &input, &mut outputs, &mut Buffer::new(plan.arena_bytes())?, &mut ())?;
    Ok(outputs[0][..4096].to_vec())
}

fn record_and_read() -> Result<Vec<u8>> {
    let mut registry = Registry::new(true);
    registry.register(0, DType::I32, ramp()?)?;
    let mut id = 0;
    for width in [100, 200] {
        let decode = || Ok((Concat { axis: 1 }.into(), vec![Shape::new(&[100, width])?; 2]));
        id = registry.apply(&[id, id], &[width as u64], &decode)?.0[0];
    }
    Ok(registry.read(id)?.to_vec())
}

/// One test, because the allocator is the whole process's.
#[test]
fn a_full_heap_is_an_error() {
    // The harness allocates on its own thread as a test starts.
    std::thread::sleep(std::time::Duration::from_millis(200));
    fail_each_allocation(&plan_and_run);
    fail_each_allocation(&record_and_read);

    let before = allocator::live_bytes();
    let buffer = Buffer::new(50 << 20).unwrap();
    assert_eq!(allocator::live_bytes(), before + buffer.len());
    drop(buffer);
    assert_eq!(allocator::live_bytes(), before);
}
