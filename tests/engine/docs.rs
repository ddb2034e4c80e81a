//! The tables that end the pages of operators are the code's own.

use crate::support::test;
use whippet::{onnx, tflite};

const RULE: &str = "| --- | --- | --- |\n";

#[test]
fn the_tables_of_operators_are_current() {
    for (path, page, table) in [
        ("docs/operators.md", include_str!("../../docs/operators.md"), tflite::operator_table()),
        ("docs/onnx-operators.md", include_str!("../../docs/onnx-operators.md"), onnx::operator_table()),
    ] {
        let current = format!("{}{RULE}{table}", page.rsplit_once(RULE).unwrap().0);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, current).unwrap();
        } else {
            assert!(current == page, "{path}: run UPDATE_DOCS=1 cargo test --test engine docs");
        }
    }
}
