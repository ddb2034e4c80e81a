use crate::support::{test, *};
use whippet::ops::fft::Fft;

fn by_definition(row: &[[f32; 2]], inverse: bool) -> Vec<f32> {
    let len = row.len();
    let (sign, scale) = if inverse { (1.0, 1.0 / len as f64) } else { (-1.0, 1.0) };
    let roots: Vec<_> = (0..len).map(|at| (sign * std::f64::consts::TAU * at as f64 / len as f64).sin_cos()).collect();
    let bin = |bin: usize| {
        let terms = row.iter().enumerate().map(|(at, x)| (x.map(f64::from), roots[bin * at % len]));
        terms.fold([0.0; 2], |[a, b], ([re, im], (sin, cos))| [a + re * cos - im * sin, b + re * sin + im * cos])
    };
    (0..len).flat_map(bin).map(|part| (part * scale) as f32).collect()
}

#[test]
fn every_length_matches_the_definition() {
    for_each((0..=33).chain([64, 97, 400, 512, 1001]), 1, |random, len| {
        for inverse in [false, true] {
            let x = Data::new(DType::Complex64, &[3, len], &random.floats(&[3, len, 2]).bytes);
            let expected: Vec<f32> =
                x.values().chunks(len.max(1)).flat_map(|row| by_definition(row, inverse)).collect();
            // Rounding errors are in proportion to a typical bin.
            let tolerance = 2e-6 * (len as f32).powf(if inverse { -0.5 } else { 0.5 });
            assert_close(&run(Fft { inverse }, &[x]).values(), &expected, tolerance, &(len, inverse));
        }
    });
}

#[test]
fn a_long_prime_length_comes_back() {
    let x = Data::new(DType::Complex64, &[70_001], &Random::seeded(2).floats(&[70_001, 2]).bytes);
    let spectrum = run(Fft { inverse: false }, std::slice::from_ref(&x));
    assert_close(&run(Fft { inverse: true }, &[spectrum]).values(), &x.values(), 5e-6, &"there and back");
}
