use crate::numbers::*;
use crate::support::{test, *};
use DType::*;
use half::f16;
use whippet::ops::cast::{Cast, Overflow};
use whippet::ops::quantize::{Dequantize, Quantize, Ties};

fn cast(x: &Data, to: DType, overflow: Overflow) -> Data {
    run(Cast { to, overflow }, std::slice::from_ref(x))
}

#[test]
fn integers_go_to_every_type() {
    for_each(INTEGERS.into_iter().chain([Bool]), 1, |random, from| {
        let x = random.numbers(from, &[555]);
        for to in INTEGERS {
            assert_eq!(cast(&x, to, Overflow::Saturate), Data::of_integers(to, &[555], x.integers()), "{from} to {to}");
        }
        let floats: Vec<f32> = x.integers().iter().map(|&value| value as f32).collect();
        assert_eq!(cast(&x, F32, Overflow::Wrap).values::<f32>(), floats, "{from}");
        assert_eq!(
            cast(&x, Bool, Overflow::Wrap).bytes,
            floats.iter().map(|&x| u8::from(x != 0.0)).collect::<Vec<_>>()
        );
        let pairs: Vec<[f32; 2]> = floats.iter().map(|&x| [x, 0.0]).collect();
        assert_eq!(cast(&x, Complex64, Overflow::Wrap).values::<[f32; 2]>(), pairs);
    });
}

#[test]
fn floats_wrap_or_saturate() {
    let mut random = Random::seeded(32);
    let mut reals: Vec<f32> = (0..900).map(|at| random.float() * 2f32.powi(at / 12)).collect();
    reals.extend(SPECIALS);
    let x = Data::new(F32, &[reals.len()], &reals);
    for to in INTEGERS {
        let [min, max] = limits(to);
        let wrapped = reals.iter().map(|&real| if real.is_finite() { real as i128 } else { 0 });
        assert_eq!(cast(&x, to, Overflow::Wrap), Data::of_integers(to, &[reals.len()], wrapped));
        let saturated = reals.iter().map(|&real| if real.is_nan() { max } else { (real as i128).clamp(min, max) });
        assert_eq!(cast(&x, to, Overflow::Saturate), Data::of_integers(to, &[reals.len()], saturated));
    }
    assert_eq!(cast(&x, Bool, Overflow::Wrap).bytes[900..], [0, 0, 1, 1, 1, 1, 1, 1, 1]);
    assert_eq!(cast(&Data::new(Complex64, &[1], &[-2.5f32, 7.0]), I32, Overflow::Wrap).integers(), [-2]);
}

#[test]
fn every_half_survives_the_round_trip() {
    let halves: Vec<u16> = (0..=u16::MAX).collect();
    let expected: Vec<f32> = halves.iter().map(|&half| f16::from_bits(half).to_f32()).collect();
    let floats = cast(&Data::new(F16, &[halves.len()], &halves), F32, Overflow::Wrap);
    assert_close(&floats.values(), &expected, 0.0, &"widened");
    let back = cast(&floats, F16, Overflow::Wrap).values::<u16>();
    assert!(back.into_iter().zip(halves).all(|(back, half)| back == half || f16::from_bits(half).is_nan()));
}

#[test]
fn floats_round_to_the_nearest_half() {
    // Each half, the ties between them, and the floats on both sides of those.
    let bits = (0..1u32 << 20).flat_map(|step| [step << 12, (step << 12).wrapping_sub(1), step << 12 | 1]);
    let floats: Vec<f32> = bits.map(f32::from_bits).collect();
    let halves = cast(&Data::new(F32, &[floats.len()], &floats), F16, Overflow::Wrap).values::<u16>();
    for (float, half) in floats.into_iter().zip(halves.into_iter().map(half::f16::from_bits)) {
        let want = half::f16::from_f32(float);
        assert!(half.to_bits() == want.to_bits() || (half.is_nan() && want.is_nan()), "{float} gives {half}");
    }
}

#[test]
fn quantization_rounds_to_the_nearest_step() {
    for_all(200, |random| {
        let (from, to) = (random.pick(&[I8, U8, I16, U16]), random.pick(&[I8, U8, I8, U8, I16, U16]));
        let (dims, quant) = (random.dims(0), random.quant(to));
        let x = random.quantized(from, &dims);
        let (reals, case) = (run(Dequantize, std::slice::from_ref(&x)), (x.ty, to, quant));
        assert_reals(&reals, &x.reals(), 1e-7, &case);
        assert_steps(&run(Quantize { to, quant, ties: Ties::AwayFromZero }, &[reals]), &x.reals(), 0.51, &case);
        assert_steps(
            &run(Quantize { to, quant, ties: Ties::AwayFromZero }, std::slice::from_ref(&x)),
            &x.reals(),
            0.8,
            &case,
        );
    });
    let x = Data::new(F32, &[7], &[0.25, -0.25, 0.75, 0.25f32.next_down(), f32::NAN, 1e30, f32::NEG_INFINITY]);
    for to in [I8, I16, I32] {
        let got = run(
            Quantize { to, quant: Quant { scale: 0.5, zero_point: 3 }, ties: Ties::AwayFromZero },
            std::slice::from_ref(&x),
        );
        assert_eq!(got.integers(), [4, 2, 5, 3, 3, limits(to)[1], limits(to)[0]]);
    }
    let signed = Data::of_integers(I8, &[256], -128..128).quantized(0.3, -5);
    let unsigned =
        run(Quantize { to: U8, quant: Quant { scale: 0.3, zero_point: 123 }, ties: Ties::AwayFromZero }, &[signed]);
    assert_eq!(unsigned.integers(), (0..256).collect::<Vec<_>>());
    assert_fails(run_all(Dequantize, &[unsigned.quantized(0.3, 256)]), Kind::InvalidInput, "zero point 256");
}
