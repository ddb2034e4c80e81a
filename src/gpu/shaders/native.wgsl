enable f16;
alias Halves = vec4h;
fn load_half(stored: Halves) -> vec4f { return vec4f(stored); }
fn store_half(v: vec4f) -> Halves { return vec4h(nearest_half(v)); }
