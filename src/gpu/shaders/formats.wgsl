// Between a stored quad and its four values. `load_half` and `store_half` are in packed.wgsl or native.wgsl.

const LARGEST_HALF = 65504.0;

fn load_float(stored: vec4f) -> vec4f { return stored; }
fn store_float(v: vec4f) -> vec4f { return v; }

fn load_int32(stored: vec4i) -> vec4i { return stored; }
fn store_int32(v: vec4i) -> vec4i { return v; }

fn load_int64(stored: array<vec4i, 2>) -> vec4i { return vec4(stored[0].xz, stored[1].xz); }
fn store_int64(v: vec4i) -> array<vec4i, 2> {
  let high = v >> vec4(31u);
  return array(vec4(v.x, high.x, v.y, high.y), vec4(v.z, high.z, v.w, high.w));
}

fn load_int16(stored: vec2u) -> vec4i { return bitcast<vec4i>(stored.xxyy << vec4u(16, 0, 16, 0)) >> vec4(16u); }
fn load_uint16(stored: vec2u) -> vec4i { return load_int16(stored) & vec4(0xffff); }
fn store_16(v: vec4i) -> vec2u { return bitcast<vec2u>((v.xz & vec2(0xffff)) | (v.yw << vec2(16u))); }

fn load_int8(stored: u32) -> vec4i { return bitcast<vec4i>(vec4(stored) << vec4u(24, 16, 8, 0)) >> vec4(24u); }
fn load_uint8(stored: u32) -> vec4i { return load_int8(stored) & vec4(0xff); }
fn load_bool(stored: u32) -> vec4i { return min(load_uint8(stored), vec4(1)); }
fn store_8(v: vec4i) -> u32 {
  let bytes = bitcast<vec4u>(v & vec4(0xff)) << vec4u(0, 8, 16, 24);
  return bytes.x | bytes.y | bytes.z | bytes.w;
}

// A float16 tensor is converted on its bits, because WGSL leaves open how the built-in functions round, and what
// they do with subnormals and infinities.
fn load_float16(stored: vec2u) -> vec4f {
  let bits = load_uint16(stored);
  let magnitude = bits & vec4(0x7fff);
  let normal = (magnitude << vec4(13u)) + select(vec4(0x38000000), vec4(0x70000000), magnitude >= vec4(0x7c00));
  let subnormal = bitcast<vec4i>(vec4f(magnitude) * 0x1p-24f);
  return bitcast<vec4f>(select(normal, subnormal, magnitude < vec4(0x400)) | ((bits ^ magnitude) << vec4(16u)));
}
fn store_float16(v: vec4f) -> vec2u {
  let magnitude = bitcast<vec4i>(v) & vec4(0x7fffffff);
  let to_even = 0xfff + ((magnitude >> vec4(13u)) & vec4(1));
  let normal = min((magnitude - 0x38000000 + to_even) >> vec4(13u), vec4(0x7c00));
  let number = select(normal, vec4i(round(abs(v) * 0x1p24f)), magnitude < vec4(0x38800000));
  let sign = (bitcast<vec4i>(v) >> vec4(16u)) & vec4(0x8000);
  return store_16(select(number, vec4(0x7e00), magnitude > vec4(0x7f800000)) | sign);
}

// Rounds to the nearest finite half, so that it does not matter how the device would round.
fn nearest_half(v: vec4f) -> vec4f {
  let bits = bitcast<vec4u>(clamp(v, vec4(-LARGEST_HALF), vec4(LARGEST_HALF)));
  return bitcast<vec4f>((bits + 0xfffu + ((bits >> vec4(13u)) & vec4(1u))) & vec4(0xffffe000u));
}
