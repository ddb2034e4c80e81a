//! `wasm-bindgen --target=web`, without the test runner and its web server, which take most of the time to compile.
//!
//! usage: whippet-bindgen WASM FOLDER

use std::error::Error;
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, wasm, folder] = &std::env::args_os().collect::<Vec<_>>()[..] else { return Err("it takes two paths".into()) };
    Ok(Bindgen::new().input_path(wasm).web(true)?.typescript(true).omit_default_module_path(true).generate(folder)?)
}
