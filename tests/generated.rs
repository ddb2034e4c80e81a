//! What TypeScript knows of the engine is the engine's own.
#![cfg(not(target_arch = "wasm32"))]

use whippet::bindings::wire::typescript;

#[test]
fn the_generated_typescript_is_current() {
    for (path, text) in [("js/engine/constants.ts", typescript::constants()), ("js/engine/ops.ts", typescript::ops())] {
        if std::env::var_os("UPDATE_GENERATED").is_some() {
            std::fs::write(path, &text).unwrap();
        }
        let is_current = std::fs::read_to_string(path).unwrap() == text;
        assert!(is_current, "{path} is stale: run UPDATE_GENERATED=1 cargo test --test generated");
    }
}
