//! What the engine needs from JS: error classes, a clock, and a way to end its workers.

use crate::error::Error;
use crate::pool::{Watchdog, set_watchdog};
use std::cell::OnceCell;
use wasm_bindgen::prelude::*;
use web_sys::Performance;

#[wasm_bindgen(typescript_custom_section)]
const HOST_INTERFACE: &str = "export interface Host {
    error(code: import('./errors.js').ErrorCode, message: string): Error;
    terminateWorkers(): void;
}";

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "Host")]
    pub type Host;

    #[wasm_bindgen(method)]
    fn error(this: &Host, code: &str, message: &str) -> JsValue;

    #[wasm_bindgen(method, js_name = terminateWorkers)]
    fn terminate_workers(this: &Host);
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
    set_watchdog(Watchdog { now_ms, terminate_workers: || with_host(|host, _| host.terminate_workers()) });
}

pub fn now_ms() -> f64 {
    with_host(|_, clock| clock.now())
}

impl From<Error> for JsValue {
    fn from(error: Error) -> JsValue {
        with_host(|host, _| host.error(error.kind().code(), error.message()))
    }
}
