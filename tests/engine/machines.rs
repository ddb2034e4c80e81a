//! Runs the tests of products again as other processors would, each in a process of its own.

use whippet::ukernel::{Dot, Machine};

const MACHINES: [(&str, Machine); 3] = [
    ("ARM with sdot", Machine { dot: Dot::Signed, registers: 32 }),
    ("ARM without it", Machine { dot: Dot::Unusable, registers: 32 }),
    ("x86 with VNNI", Machine { dot: Dot::Unsigned, registers: 16 }),
];

/// Without a request, native tests emulate the saturating dot product of older x86.
pub fn emulate_requested() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let requested = std::env::var("WHIPPET_MACHINE").unwrap_or_default();
        if let Some(&(_, machine)) = MACHINES.iter().find(|(name, _)| *name == requested) {
            Machine::emulate(machine);
            assert_eq!(Machine::get(), machine, "the probe must recognize the emulated dot product");
        }
    });
}

#[cfg(not(target_arch = "wasm32"))]
#[test]
fn products_are_right_with_every_dot_product_and_tile() {
    for (name, _) in MACHINES {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        let output = command
            .args(["blocks::", "products::", "shorts::", "fusion::", "windows::"])
            .env("WHIPPET_MACHINE", name)
            .output()
            .unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stdout));
    }
}
