//! `wasm-bindgen --target=web`, without the test runner and its web server, which take most of the time to compile.
//! Given a third path, it then moves the ONNX reader into that file.
//!
//! usage: whippet-bindgen WASM FOLDER [SIDE_MODULE]

mod split;

use std::error::Error;
use std::fs;
use std::path::Path;
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, wasm, folder, side_path @ ..] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("it takes two or three paths".into());
    };
    Bindgen::new().input_path(wasm).web(true)?.typescript(true).omit_default_module_path(true).generate(folder)?;
    if let [side_path] = side_path {
        let engine_path = Path::new(folder).join("whippet_bg.wasm");
        let [engine, side] = split::split(&fs::read(&engine_path)?)?;
        fs::write(engine_path, engine)?;
        fs::write(side_path, side)?;
    }
    Ok(())
}
