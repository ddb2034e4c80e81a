//! What the engine needs from JS: error classes, a clock, and a way out of a call that waits for a worker.

use crate::error::Error;
use crate::memory::Budget;
use crate::pool::{Watchdog, set_watchdog};
use std::cell::OnceCell;
use wasm_bindgen::prelude::*;
use web_sys::Performance;

#[wasm_bindgen(typescript_custom_section)]
const HOST_INTERFACE: &str = "export interface Host {
    error(code: import('./constants.js').EngineErrorCode, message: string): Error;
    abandonCall(): never;
}";

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "Host")]
    pub type Host;

    #[wasm_bindgen(method)]
    fn error(this: &Host, code: &str, message: &str) -> JsValue;

    #[wasm_bindgen(method, js_name = abandonCall)]
    fn abandon_call(this: &Host);
}

thread_local! {
    static HOST: OnceCell<(Host, Performance)> = const { OnceCell::new() };
}

fn with_host<T>(f: impl FnOnce(&Host, &Performance) -> T) -> T {
    HOST.with(|host| {
        let (host, clock) = host.get().expect("`connect` comes first");
        f(host, clock)
    })
}

/// The first call into a new instance.
#[wasm_bindgen]
pub fn connect(host: Host, clock: Performance) {
    HOST.with(|cell| _ = cell.set((host, clock)));
    set_watchdog(Watchdog { now_ms, abandon_call });
}

fn abandon_call() -> ! {
    Budget::lift();
    with_host(|host, _| host.abandon_call());
    unreachable!("the host throws")
}

pub fn now_ms() -> f64 {
    with_host(|_, clock| clock.now())
}

impl From<Error> for JsValue {
    fn from(error: Error) -> JsValue {
        with_host(|host, _| host.error(error.kind().code(), error.message()))
    }
}
