use crate::support::{test, *};
use whippet::ops::warp::{Beyond, Crop, Project, Rotate};

fn floats(dims: &[usize], values: &[f32]) -> Data {
    Data::new(DType::F32, dims, values)
}

/// A 2 by 2 image, with 9 around it, and then `more`.
fn inputs(more: &[Data]) -> Vec<Data> {
    [&[floats(&[1, 2, 2, 1], &[1.0, 2.0, 3.0, 4.0]), floats(&[1], &[9.0])], more].concat()
}

#[test]
fn a_crop_blends_inside_the_image_and_fills_outside() {
    let crop = Crop { size: [1, 4], bilinear: true };
    let boxed = |index: i32| inputs(&[floats(&[1, 4], &[0.0, 0.0, 1.0, 1.5]), Data::new(DType::I32, &[1], &[index])]);
    assert_eq!(run(crop.clone(), &boxed(0)).values::<f32>(), [2.0, 2.5, 3.0, 9.0]);
    assert_fails(run_all(crop, &boxed(-1)), Kind::InvalidInput, "box index -1");
}

#[test]
fn a_projection_continues_the_image_in_each_way() {
    let shifted = inputs(&[floats(&[1, 8], &[1.0, 0.0, -2.0, 0.0, 1.0, 0.0, 0.0, 0.0])]);
    let rows = [
        (Beyond::Constant, [9.0, 9.0, 1.0, 2.0, 9.0]),
        (Beyond::Nearest, [1.0, 1.0, 1.0, 2.0, 2.0]),
        (Beyond::Reflect, [2.0, 1.0, 1.0, 2.0, 2.0]),
    ];
    for (beyond, expected) in rows {
        assert_eq!(run(Project { size: [1, 5], bilinear: false, beyond }, &shifted).values::<f32>(), expected);
    }
}

#[test]
fn points_that_are_not_finite_lie_outside() {
    for value in [f32::NAN, f32::INFINITY] {
        let project = Project { size: [1, 2], bilinear: true, beyond: Beyond::Wrap };
        assert_eq!(run(project, &inputs(&[floats(&[1, 8], &[value; 8])])).values::<f32>(), [9.0; 2]);
    }
}

#[test]
fn a_quarter_turn_moves_the_corners() {
    let rotate = Rotate { sine: 1.0, cosine: 0.0, center_x: 0.5, center_y: 0.5 };
    assert_eq!(run(rotate, &inputs(&[])).values::<f32>(), [2.0, 4.0, 1.0, 3.0]);
}
