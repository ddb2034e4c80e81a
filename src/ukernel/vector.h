// 128-bit vectors: wasm intrinsics, and the same lanes in portable C for native tests and sanitizers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline, unused))

typedef float vf __attribute__((vector_size(16)));
typedef int32_t vi __attribute__((vector_size(16)));
typedef uint32_t vu __attribute__((vector_size(16)));
typedef int16_t vs __attribute__((vector_size(16)));

INLINE vf load(const void *from) {
  vf lanes;
  __builtin_memcpy(&lanes, from, 16);
  return lanes;
}

INLINE void store(void *to, vf lanes) { __builtin_memcpy(to, &lanes, 16); }

INLINE vf to_float(vf integers) { return __builtin_convertvector((vi)integers, vf); }

INLINE vf choose(vi mask, vf set, vf clear) { return (vf)((mask & (vi)set) | (~mask & (vi)clear)); }

#ifdef __wasm_simd128__
#include <wasm_simd128.h>

#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")
#define OPAQUE(pointer) __asm__ volatile("" : "+r"(pointer))

INLINE vf load_splat(const void *from) { return (vf)wasm_v128_load32_splat(from); }
INLINE vf load_widened(const void *bytes) { return (vf)wasm_i16x8_load8x8(bytes); }
INLINE vf absolute(vf lanes) { return (vf)wasm_f32x4_abs((v128_t)lanes); }
INLINE bool all_set(vi mask) { return wasm_i32x4_all_true((v128_t)mask); }
INLINE vf dot_pairs(vf a, vf b, vf sum) { return (vf)((vi)sum + (vi)wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)b)); }

#if defined(__wasm_relaxed_simd__) && __clang_major__ >= 22
#error "From version 22 on, clang turns pmin and pmax into relaxed instructions that lose NaN. Use 17 to 21."
#endif
INLINE vf at_least(vf lanes, vf bound) { return (vf)wasm_f32x4_pmax((v128_t)lanes, (v128_t)bound); }
INLINE vf at_most(vf lanes, vf bound) { return (vf)wasm_f32x4_pmin((v128_t)lanes, (v128_t)bound); }

// The bytes at those indices, and 0 for an index of 0x80.
INLINE vf pick_bytes(vf bytes, vf indices) {
#ifdef __wasm_relaxed_simd__
  return (vf)wasm_i8x16_relaxed_swizzle((v128_t)bytes, (v128_t)indices);
#else
  return (vf)wasm_i8x16_swizzle((v128_t)bytes, (v128_t)indices);
#endif
}

// The lanes, each from 0 to 255, as 16 bytes.
INLINE vf pack_bytes(vf a, vf b, vf c, vf d) {
  return (vf)wasm_u8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4((v128_t)a, (v128_t)b),
                                     wasm_i16x8_narrow_i32x4((v128_t)c, (v128_t)d));
}

#else
#define UNROLLED
#define ROLLED
#define OPAQUE(pointer)

typedef uint8_t vb __attribute__((vector_size(16)));

INLINE vf load_splat(const void *from) {
  int32_t bits;
  __builtin_memcpy(&bits, from, 4);
  return (vf)(vi){bits, bits, bits, bits};
}

INLINE vf load_widened(const void *bytes) {
  vs lanes = {0};
  for (int lane = 0; lane < 8; lane++) lanes[lane] = ((const int8_t *)bytes)[lane];
  return (vf)lanes;
}

INLINE vf absolute(vf lanes) { return (vf)((vi)lanes & 0x7fffffff); }
INLINE bool all_set(vi mask) { return mask[0] && mask[1] && mask[2] && mask[3]; }
INLINE vf at_least(vf lanes, vf bound) { return choose(lanes < bound, bound, lanes); }
INLINE vf at_most(vf lanes, vf bound) { return choose(bound < lanes, bound, lanes); }

INLINE vf dot_pairs(vf a, vf b, vf sum) {
  vu lanes = (vu)sum;
  for (int at = 0; at < 8; at++) lanes[at / 2] += (uint32_t)(((vs)a)[at] * ((vs)b)[at]);
  return (vf)lanes;
}

INLINE vf pick_bytes(vf bytes, vf indices) {
  vb picked = {0};
  for (int at = 0; at < 16; at++) picked[at] = ((vb)indices)[at] < 16 ? ((vb)bytes)[((vb)indices)[at]] : 0;
  return (vf)picked;
}

INLINE vf pack_bytes(vf a, vf b, vf c, vf d) {
  const vi all[4] = {(vi)a, (vi)b, (vi)c, (vi)d};
  vb bytes = {0};
  for (int at = 0; at < 16; at++) bytes[at] = (uint8_t)all[at / 4][at % 4];
  return (vf)bytes;
}
#endif

#ifdef __wasm_relaxed_simd__
INLINE vf multiply_add(vf a, vf b, vf sum) { return (vf)wasm_f32x4_relaxed_madd((v128_t)a, (v128_t)b, (v128_t)sum); }

// Sums of four products of signed `weights` and `data`. Whether `data` is signed is the engine's choice.
INLINE vf dot_quads(vf weights, vf data, vf sum) {
  return (vf)wasm_i32x4_relaxed_dot_i8x16_i7x16_add((v128_t)weights, (v128_t)data, (v128_t)sum);
}

// Sums, in 16 bits, of two products of signed `bytes` and `others`. Above 127, those are as the engine chooses.
INLINE vf dot_shorts(vf bytes, vf others, vf sum) {
  return (vf)wasm_i16x8_add((v128_t)sum, wasm_i16x8_relaxed_dot_i8x16_i7x16((v128_t)bytes, (v128_t)others));
}

#else
INLINE vf multiply_add(vf a, vf b, vf sum) { return a * b + sum; }

#ifdef __wasm__
// Plain SIMD has neither, and so no tile that calls them.
vf dot_quads(vf weights, vf data, vf sum);
vf dot_shorts(vf bytes, vf others, vf sum);
#else
// Native tests choose among the behaviours that engines have: see `Dot` in machine.rs.
enum { DOT_SIGNED, DOT_UNSIGNED, DOT_SATURATING, DOT_UNUSABLE };
extern int whippet_emulated_dot;

INLINE int32_t emulated_pair(vf bytes, vf others, int first, bool in_16_bits) {
  const bool is_signed = whippet_emulated_dot == DOT_SIGNED || whippet_emulated_dot == DOT_UNUSABLE;
  int32_t pair = 0;
  for (int at = first; at < first + 2; at++) {
    const uint8_t other = ((vb)others)[at];
    pair += (int8_t)((vb)bytes)[at] * (is_signed ? (int8_t)other : other);
  }
  return !in_16_bits ? pair : pair > 32767 ? 32767 : pair < -32768 ? -32768 : pair;
}

INLINE vf dot_quads(vf weights, vf data, vf sum) {
  const bool in_16_bits = whippet_emulated_dot == DOT_SATURATING || whippet_emulated_dot == DOT_UNUSABLE;
  vu lanes = (vu)sum;
  for (int at = 0; at < 16; at += 2) lanes[at / 4] += (uint32_t)emulated_pair(weights, data, at, in_16_bits);
  return (vf)lanes;
}

INLINE vf dot_shorts(vf bytes, vf others, vf sum) {
  vs lanes = (vs)sum;
  for (int at = 0; at < 8; at++) lanes[at] = (int16_t)(lanes[at] + emulated_pair(bytes, others, 2 * at, true));
  return (vf)lanes;
}
#endif
#endif

// Adds each two neighbouring 16-bit sums to a 32-bit one.
INLINE vf add_shorts(vf shorts, vf sum) { return dot_pairs(shorts, (vf)(vs){1, 1, 1, 1, 1, 1, 1, 1}, sum); }

// An address whose history is hidden from LLVM, which then keeps constant offsets from it in the loads and stores.
INLINE const char *opaque_offset(const void *start, size_t bytes) {
  const char *address = (const char *)start + bytes;
  OPAQUE(address);
  return address;
}

// Stores the first `count` bytes of a vector, fewer than 16.
INLINE void store_part(char *to, vf lanes, size_t count) {
  vi rest = (vi)lanes;
  if (count & 8) {
    __builtin_memcpy(to, &rest, 8);
    to += 8;
    rest = __builtin_shufflevector(rest, rest, 2, 3, 2, 3);
  }
  uint32_t word = (uint32_t)rest[0];
  if (count & 4) {
    __builtin_memcpy(to, &word, 4);
    to += 4;
    word = (uint32_t)rest[1];
  }
  if (count & 2) {
    __builtin_memcpy(to, &word, 2);
    to += 2;
    word >>= 16;
  }
  if (count & 1) *to = (char)word;
}
