//! Compiles the tiles in src/ukernel with the features of the Rust target.

fn main() {
    println!("cargo:rerun-if-changed=src/ukernel");
    let mut build = cc::Build::new();
    let sources = [
        "gemm",
        "few_columns",
        "sparse",
        "depthwise",
        "winograd",
        "blocks",
        "attention",
        "exponentials",
        "sine",
        "image",
    ]
    .map(|name| format!("src/ukernel/{name}.c"));
    build.files(sources).opt_level(2).debug(false);
    build.flag("-ffreestanding").flag("-ffp-contract=off").flag("-fno-strict-aliasing");
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "wasm32") {
        let features = std::env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
        let has = |feature: &str| features.split(',').any(|enabled| enabled == feature);
        for feature in ["simd128", "relaxed-simd", "atomics", "bulk-memory"].into_iter().filter(|name| has(name)) {
            build.flag(format!("-m{feature}"));
        }
    }
    build.compile("ukernel");
}
