//! The table that ends docs/operators.md is the code's own.

use crate::support::test;
use whippet::tflite::operator_table;

const PAGE: &str = include_str!("../../docs/operators.md");
const RULE: &str = "| --- | --- | --- |\n";

#[test]
fn the_table_of_operators_is_current() {
    let page = format!("{}{RULE}{}", PAGE.rsplit_once(RULE).unwrap().0, operator_table());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write("docs/operators.md", page).unwrap();
    }
    assert!(page == PAGE, "run UPDATE_DOCS=1 cargo test --test engine docs");
}
