//! `wasm-bindgen --target=web`, without the test runner and its web server, which take most of the time to compile.
//! It then speeds up small copies and, given a third path, moves the ONNX reader into that file.
//!
//! usage: whippet-bindgen WASM FOLDER [SIDE_MODULE]

mod copies;
mod split;

use std::error::Error;
use std::fs;
use std::path::Path;
use walrus::Module;
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, wasm, folder, side_path @ ..] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("it takes two or three paths".into());
    };
    Bindgen::new().input_path(wasm).web(true)?.typescript(true).omit_default_module_path(true).generate(folder)?;
    let engine_path = Path::new(folder).join("whippet_bg.wasm");
    let whole = fs::read(&engine_path)?;
    if let [side_path] = side_path {
        let [engine, side] = split::split(&whole)?;
        write(engine, &engine_path)?;
        write(side, Path::new(side_path))?;
    } else {
        write(Module::from_buffer(&whole)?, &engine_path)?;
    }
    Ok(())
}

/// Each module gets copying functions of its own, which a browser can inline.
fn write(mut module: Module, path: &Path) -> walrus::Result<()> {
    copies::replace(&mut module);
    module.emit_wasm_file(path)
}
