use crate::support::{test, *};
use whippet::ops::patches::{BestTap, Fold, Numbering, Patches, Unfold};
use whippet::ops::window::WindowAxis;

fn random_patches(random: &mut Random) -> Patches {
    let mut between = |min, max| [(); 3].map(|_| random.between(min, max));
    let (size, window, strides, dilations) = (between(0, 4), between(1, 3), between(1, 3), between(1, 2));
    let (padding, outputs) = (between(0, 2), between(1, 3));
    let window_axis = |axis: usize| WindowAxis {
        stride: strides[axis],
        dilation: dilations[axis],
        padding: padding[axis],
        output: outputs[axis],
    };
    Patches { size, window, window_axes: [0, 1, 2].map(window_axis) }
}

/// The pixel under each tap of each window, unless it is padding.
fn pixels_under(patches: &Patches) -> Vec<Vec<Option<usize>>> {
    let grid = |[a, b, c]: [usize; 3]| (0..a * b * c).map(move |at| [at / (b * c), at / c % b, at % c]);
    let under = |position: [usize; 3], tap: [usize; 3]| {
        (0..3).try_fold(0, |pixel, axis| {
            let WindowAxis { stride, dilation, padding, .. } = patches.window_axes[axis];
            let at = (position[axis] * stride + tap[axis] * dilation).checked_sub(padding)?;
            (at < patches.size[axis]).then_some(pixel * patches.size[axis] + at)
        })
    };
    let positions = grid(patches.window_axes.map(|window_axis| window_axis.output));
    positions.map(|position| grid(patches.window).map(|tap| under(position, tap)).collect()).collect()
}

#[test]
fn windows_unfold_fold_and_choose_like_the_naive_loops() {
    for_all(150, |random| {
        let patches = random_patches(random);
        let (under, pixels, channels) = (pixels_under(&patches), patches.size.iter().product(), random.between(1, 9));
        let (x, dy) = (random.floats(&[2, pixels, channels]), random.floats(&[2, under.len(), 1, channels]));
        let (values, gradients) = (x.values::<f32>(), dy.values::<f32>());
        let (mut unfolded, mut best, mut chosen) = (Vec::new(), Vec::new(), Vec::new());
        let (mut folded, mut routed) = (vec![0.0; values.len()], vec![0.0; values.len()]);
        for (image, taps) in (0..2).flat_map(|image| under.iter().map(move |taps| (image, taps))) {
            let element = |tap: usize, channel| taps[tap].map(|pixel| (image * pixels + pixel) * channels + channel);
            for (tap, channel) in (0..taps.len() * channels).map(|at| (at / channels, at % channels)) {
                unfolded.push(element(tap, channel).map_or(0.0, |at| values[at]));
                element(tap, channel).inspect(|&at| folded[at] += values[at]);
            }
            for channel in 0..channels {
                let inside = (0..taps.len()).filter_map(|tap| Some((tap as i32, element(tap, channel)?)));
                let largest = inside.rev().max_by(|a, b| values[a.1].total_cmp(&values[b.1]));
                largest.inspect(|&(_, at)| routed[at] += gradients[best.len()]);
                best.push(largest.map_or(f32::NEG_INFINITY, |(_, at)| values[at]));
                chosen.push(largest.map_or(-1, |(tap, _)| tap));
            }
        }
        let (x, fold) = ([x], Fold { patches: patches.clone() });
        let windows = run(Unfold { patches: patches.clone() }, &x);
        assert_eq!(windows.values::<f32>(), unfolded, "{patches:?}");
        assert_close(&run(fold.clone(), &[windows]).values(), &folded, 1e-6, &patches);
        let found = run_all(BestTap { patches: patches.clone(), numbering: Numbering::Tap }, &x).unwrap();
        assert_eq!((found[0].values::<i32>(), found[1].values::<f32>()), (chosen, best), "{patches:?}");
        assert_close(&run(fold, &[dy, found[0].clone()]).values(), &routed, 1e-6, &patches);
    });
}

#[test]
fn windows_refuse_operands_that_do_not_fit() {
    let still = WindowAxis { stride: 1, dilation: 1, padding: 0, output: 1 };
    let patches = Patches { size: [1, 1, 2], window: [1, 1, 2], window_axes: [still; 3] };
    let x = [Random::seeded(1).floats(&[1, 3, 1])];
    assert_fails(run_all(Unfold { patches: patches.clone() }, &x), Kind::InvalidInput, "float32[1,2,1]");
    assert_fails(run_all(Fold { patches: patches.clone() }, &[]), Kind::InvalidInput, "inputs");
    let vast = Patches { window: [1 << 20; 3], ..patches };
    assert_fails(run_all(BestTap { patches: vast, numbering: Numbering::Tap }, &x), Kind::LimitExceeded, "limit");
}
