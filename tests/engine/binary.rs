use crate::numbers::*;
use crate::support::{test, *};
use whippet::ops::Named;
use whippet::ops::binary::{Binary, Function, Function::*, UNBOUNDED};
use whippet::ops::prelu::Prelu;
use whippet::ops::select::Select;

/// Two operands that broadcast.
fn operands(random: &mut Random, make: impl Fn(&mut Random, &[usize]) -> Data) -> [Data; 2] {
    let dims = random.dims(0);
    [random.part_of(&dims), random.part_of(&dims)].map(|dims| make(random, &dims))
}

fn combine<T: Copy, U>([a, b]: &[Data; 2], read: fn(&Data) -> Vec<T>, f: impl Fn(T, T) -> U) -> Vec<U> {
    let (shape, left, right) = (a.ty.shape.broadcast(&b.ty.shape).unwrap(), read(a), read(b));
    a.places(&shape).into_iter().zip(b.places(&shape)).map(|(i, j)| f(left[i], right[j])).collect()
}

fn compare<T: PartialOrd>(function: Function, a: T, b: T) -> bool {
    match function {
        Equal => a == b,
        Greater => a > b,
        GreaterEqual => a >= b,
        Less => a < b,
        LessEqual => a <= b,
        _ => a != b,
    }
}

fn of_reals(function: Function, a: f64, b: f64) -> f64 {
    match function {
        Add => a + b,
        Atan2 => a.atan2(b),
        Div => a / b,
        FloorDiv => (a / b).floor(),
        FloorMod if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
        FloorMod => a % b,
        Maximum | Minimum if a.is_nan() || b.is_nan() => f64::NAN,
        Maximum => a.max(b),
        Minimum => a.min(b),
        Mul => a * b,
        Pow => a.powf(b),
        PreluByAbs => a.clamp(0.0, f64::INFINITY) + b * (a - a.abs()),
        PreluByMin => a.clamp(0.0, f64::INFINITY) + b * a.clamp(f64::NEG_INFINITY, 0.0),
        SquaredDifference => (a - b) * (a - b),
        _ => a - b,
    }
}

fn of_integers(function: Function, bits: i128, a: i128, b: i128) -> i128 {
    match function {
        Add => a + b,
        And => a & b,
        Div | FloorDiv | FloorMod if b == 0 => 0,
        Div => a / b,
        FloorDiv => (a * b.signum()).div_euclid(b.abs()),
        FloorMod => (a % b + b) % b,
        Maximum => a.max(b),
        Minimum => a.min(b),
        Mul => a.wrapping_mul(b),
        Or => a | b,
        Pow if b < 0 => {
            if a.abs() == 1 {
                a.pow((b & 1) as u32)
            } else {
                0
            }
        }
        Pow => a
            .wrapping_pow(1 << 16)
            .wrapping_pow(1 << 16)
            .wrapping_pow((b >> 32) as u32)
            .wrapping_mul(a.wrapping_pow(b as u32)),
        ShiftLeft => a << b.clamp(0, bits - 1),
        ShiftRight => a >> b.clamp(0, bits - 1),
        SquaredDifference => (a - b).wrapping_mul(a - b),
        Sub => a - b,
        Xor => a ^ b,
        _ => compare(function, a, b).into(),
    }
}

#[test]
fn floats_match_under_any_broadcast() {
    let functions =
        Function::ALL.iter().filter(|(function, _)| !matches!(function, And | Or | ShiftLeft | ShiftRight | Xor));
    for_each(functions, 32, |random, &(function, _)| {
        let inputs = operands(random, |random, dims| random.numbers(DType::F32, dims));
        let clamp = if function.compares() { UNBOUNDED } else { random.pick(&[UNBOUNDED, UNBOUNDED, [-1.0, 6.0]]) };
        let (got, case) =
            (run(Binary { function, clamp, output: None }, &inputs), (function, inputs[0].ty, inputs[1].ty));
        if function.compares() {
            assert_eq!(got.bytes, combine(&inputs, Data::reals, |a, b| u8::from(compare(function, a, b))), "{case:?}");
        } else {
            let exact = |a, b| of_reals(function, a, b).clamp(clamp[0].into(), clamp[1].into());
            assert_reals(&got, &combine(&inputs, Data::reals, exact), 3e-7, &case);
        }
    });
    let specials = [[9, 1], [1, 9]].map(|dims| Data::new(DType::F32, &dims, &SPECIALS));
    for function in [Atan2, Pow, Maximum, Minimum, FloorMod, PreluByAbs, PreluByMin] {
        let expected = combine(&specials, Data::reals, |a, b| of_reals(function, a, b));
        assert_reals(&run(Binary::new(function), &specials), &expected, 3e-7, &function);
    }
}

#[test]
fn integers_of_every_width_match() {
    for_each(INTEGERS.into_iter().chain([DType::I32, DType::I32, DType::Bool]), 1, |random, dtype| {
        for &(function, _) in
            Function::ALL.iter().filter(|(function, _)| !matches!(function, Atan2 | PreluByAbs | PreluByMin))
        {
            let inputs = operands(random, |random, dims| random.numbers(dtype, dims));
            if dtype == DType::Bool && !function.compares() && !matches!(function, And | Maximum | Minimum | Or | Xor) {
                assert_fails(run_all(Binary::new(function), &inputs), Kind::Unsupported, "does not take bool");
                continue;
            }
            let exact = |a, b| wrap(dtype, of_integers(function, 8 * dtype.size() as i128, a, b));
            let got = run(Binary::new(function), &inputs);
            assert_eq!(got.integers(), combine(&inputs, Data::integers, exact), "{function:?} of {dtype}");
        }
    });
    let inputs = [[i32::MIN, 7, 9], [-1, 0, 1]].map(|values| Data::new(DType::I32, &[3], &values));
    assert_eq!(run(Binary::new(Div), &inputs).values::<i32>(), [i32::MIN, 0, 9]);
    assert_eq!(run(Binary { clamp: [0.0, 8.0], ..Binary::new(Mul) }, &inputs).values::<i32>()[1..], [0, 8]);
}

#[test]
fn complex_numbers_multiply() {
    let a = Data::new(DType::Complex64, &[3], &[1f32, 2.0, 0.0, 1.0, -3.0, 0.5]);
    let inputs = [a, Data::new(DType::Complex64, &[], &[2f32, -1.0])];
    assert_eq!(run(Binary::new(Mul), &inputs).values::<f32>(), [4.0, 3.0, 1.0, 2.0, -5.5, 4.0]);
    assert_eq!(run(Binary::new(Sub), &inputs).values::<f32>(), [-1.0, 3.0, -2.0, 2.0, -5.0, 1.5]);
}

#[test]
fn quantized_arithmetic_is_within_a_step() {
    for_each([Add, Sub, Mul], 120, |random, function| {
        let dtype = random.pick(&[DType::I8, DType::U8]);
        let inputs = operands(random, |random, dims| random.quantized(dtype, dims));
        let op = Binary { function, clamp: random.pick(&[UNBOUNDED, [0.0, 6.0]]), output: Some(random.quant(dtype)) };
        let exact = |a, b| of_reals(function, a, b).clamp(op.clamp[0].into(), op.clamp[1].into());
        assert_steps(&run(op, &inputs), &combine(&inputs, Data::reals, exact), 0.8, &(op, inputs[0].ty, inputs[1].ty));
    });
    let mut random = Random::seeded(23);
    let inputs = [1.0, 0.0].map(|scale| random.bytes(DType::I8, &[4]).quantized(scale, 0));
    assert_fails(
        run_all(Binary { output: inputs[0].ty.quant, ..Binary::new(Add) }, &inputs),
        Kind::InvalidInput,
        "scale",
    );
}

#[test]
fn prelu_broadcasts_and_packs_by_its_slopes_alone() {
    for_all(200, |random| {
        let inputs = operands(random, |random, dims| random.numbers(DType::F32, dims));
        let expected = combine(&inputs, Data::reals, |x, slope| if x < 0.0 { x * slope } else { x });
        assert_reals(&run(Prelu, &inputs), &expected, 0.0, &(inputs[0].ty, inputs[1].ty));
    });
    let (op, ty) = (Op::from(Prelu), |dims: &[usize]| TensorType::new(DType::F32, dims).unwrap());
    let pack = op.pack(&[ty(&[3]), ty(&[3])], 1);
    assert!(pack.is_some() && pack == op.pack(&[ty(&[9, 3, 7]), ty(&[3, 1])], 1));
}

#[test]
fn select_broadcasts_all_three() {
    for_each([DType::U8, DType::I16, DType::I32, DType::I64], 50, |random, dtype| {
        let dims = random.dims(0);
        let inputs = [DType::Bool, dtype, dtype].map(|dtype| {
            let dims = random.part_of(&dims);
            random.numbers(dtype, &dims)
        });
        let got = run(Select, &inputs);
        let [condition, a, b] = inputs.each_ref().map(|input| {
            let values = input.integers();
            input.places(&got.ty.shape).into_iter().map(|place| values[place]).collect::<Vec<_>>()
        });
        let expected: Vec<i128> = (0..a.len()).map(|at| if condition[at] == 1 { a[at] } else { b[at] }).collect();
        assert_eq!(got.integers(), expected, "{:?}", inputs.map(|input| input.ty));
    });
}
