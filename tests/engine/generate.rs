//! Ranges and random numbers.

use crate::support::{test, *};
use whippet::ops::random::{self, Distribution, Multinomial};
use whippet::ops::range::Range;

#[test]
fn ranges_do_not_drift() {
    let range = |start, step, len, dtype| run(Range { start, step, len, dtype }, &[]);
    assert_eq!(range(0.0, 1e-5, 100_001, DType::F32).values::<f32>()[100_000], 1.0);
    assert_eq!(range(2.5, f64::INFINITY, 1, DType::F32).values::<f32>(), [2.5]);
    assert_eq!(range(3.0, -2.0, 3, DType::I32).values::<i32>(), [3, 1, -1]);
    assert_eq!(range(1e12, 1.0, 2, DType::I64).values::<i64>(), [1_000_000_000_000, 1_000_000_000_001]);
    let inexact = Range { start: 1e17, step: 1.0, len: 1, dtype: DType::I64 };
    assert_fails(run_all(inexact, &[]), Kind::Unsupported, "2^53");
}

fn state(seed: i64, seed2: i64) -> Data {
    Data::new(DType::I64, &[3], &[seed, 0, seed2])
}

fn draw(distribution: Distribution, count: usize, state: Data) -> (Vec<f32>, Data) {
    let mut outputs = run_all(random::Random { distribution, shape: Shape::new(&[count]).unwrap() }, &[state]).unwrap();
    (outputs[0].values(), outputs.remove(1))
}

/// The expected values are TensorFlow's, for `seed=7, seed2=11`.
#[test]
fn numbers_are_those_of_tensorflow() {
    let (first, next) = draw(Distribution::Uniform, 5, state(7, 11));
    assert_eq!(first, [0.023186326, 0.09948754, 0.5691265, 0.58422816, 0.46582305]);
    assert_eq!(next.values::<i64>(), [7, 2, 11]);
    assert_close(
        &draw(Distribution::Normal, 5, state(7, 11)).0,
        &[1.6056037, 2.2249544, -0.53603446, -0.9164999, 1.2182597],
        1e-6,
        &"normal",
    );

    let logits = Data::new(DType::F32, &[2, 3], &[0.0, 1.0, 0.5, 2.0, f32::NEG_INFINITY, 2.0]);
    let op = Multinomial { samples: 7, normalized: false };
    let first = run_all(op.clone(), &[logits.clone(), state(7, 11)]).unwrap();
    assert_eq!(first[0].values::<i32>(), [0, 1, 2, 1, 0, 2, 1, 0, 0, 0, 0, 0, 2, 2]);
    assert_eq!(run(op, &[logits, first[1].clone()]).values::<i32>(), [1, 1, 0, 2, 1, 2, 1, 0, 0, 0, 0, 2, 2, 2]);
}

#[test]
fn draws_follow_their_distributions() {
    let moments = |distribution| {
        let values = draw(distribution, 40_000, state(1, 2)).0;
        [1, 2].map(|power| values.iter().map(|value| value.powi(power)).sum::<f32>() / 40_000.0)
    };
    assert_close(&moments(Distribution::Uniform), &[0.5, 1.0 / 3.0], 0.005, &"uniform");
    assert_close(&moments(Distribution::Normal), &[0.0, 1.0], 0.02, &"normal");

    let weights = [0.2f32, 0.0, 0.7, 0.1];
    let inputs = [Data::new(DType::F32, &[1, 4], &weights), state(1, 2)];
    let classes: Vec<i32> = run(Multinomial { samples: 20_000, normalized: true }, &inputs).values();
    let shares = [0, 1, 2, 3].map(|class| classes.iter().filter(|&&drawn| drawn == class).count() as f32 / 20_000.0);
    assert_close(&shares, &weights, 0.01, &"classes");
}
