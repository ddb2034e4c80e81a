use crate::support::{test, *};
use whippet::ops::view::{Axis, Span, View};

/// The input's elements at the indices that `source` gives for each index of `dims`.
fn gather(x: &Data, dims: &[usize], source: impl Fn(&[usize]) -> Vec<usize>) -> Data {
    Data::from_fn(x.ty.dtype, dims, |index| x.at(&source(&index)))
}

#[test]
fn transposes_match_indexing() {
    for_all(200, |random| {
        let x = random.tensor(0);
        let mut order: Vec<usize> = (0..x.ty.shape.len()).collect();
        (1..order.len()).for_each(|axis| order.swap(axis, random.between(0, axis)));
        let dims: Vec<usize> = order.iter().map(|&axis| x.ty.shape[axis]).collect();
        let position = |axis| order.iter().position(|&other| other == axis).unwrap();
        let expected = gather(&x, &dims, |index| (0..order.len()).map(|axis| index[position(axis)]).collect());
        assert_eq!(run(View::transpose(&x.ty.shape, &order).unwrap(), &[x]), expected);
    });
}

#[test]
fn slices_match_indexing() {
    for_all(200, |random| {
        let x = random.tensor(0);
        let span = |&dim: &usize| {
            if dim == 0 {
                return Span { start: 0, step: 1, len: 0 };
            }
            let (start, step) = (random.between(0, dim - 1), random.pick(&[1, 1, 2, -1, -3isize]));
            let room = if step > 0 { dim - 1 - start } else { start };
            Span { start, step, len: random.between(0, room / step.unsigned_abs() + 1) }
        };
        let spans: Vec<Span> = x.ty.shape.iter().map(span).collect();
        let dims: Vec<usize> = spans.iter().map(|span| span.len).collect();
        let source = |(span, &at): (&Span, &usize)| span.start.wrapping_add_signed(at as isize * span.step);
        let expected = gather(&x, &dims, |index| spans.iter().zip(index).map(source).collect());
        assert_eq!(run(View::slice(&x.ty.shape, &spans).unwrap(), &[x]), expected);
    });
}

#[test]
fn tiles_match_indexing() {
    for_all(60, |random| {
        let x = random.tensor(0);
        let times: Vec<usize> = x.ty.shape.iter().map(|_| random.between(1, 2)).collect();
        let dims: Vec<usize> = x.ty.shape.iter().zip(&times).map(|(dim, times)| dim * times).collect();
        let expected =
            gather(&x, &dims, |index| index.iter().zip(x.ty.shape.iter()).map(|(at, dim)| at % dim).collect());
        assert_eq!(run(View::tile(&x.ty.shape, &times).unwrap(), &[x]), expected);
    });
}

#[test]
fn a_view_cannot_leave_its_input() {
    let view = View::new(1, &[Axis { len: 3, stride: 2 }], Shape::new(&[3]).unwrap());
    assert_fails(run_all(view, &[Random::seeded(4).floats(&[5])]), Kind::InvalidInput, "reaches outside float32[5]");
}
