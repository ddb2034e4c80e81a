// The most that one thread can do: multiply-adds on twelve independent accumulators that never leave the registers.
import binaryen from 'binaryen';

const ACCUMULATORS = Array.from({ length: 12 }, (_, index) => `$sum${index}`);

/** One step on an accumulator, and the multiply-adds in it. No part of a step is the same in two iterations. */
const STEPS = {
  relaxed: {
    float: [(sum) => `(f32x4.relaxed_madd (local.get $a) (local.get $b) ${sum})`, 4],
    integer: [(sum) => `(i32x4.relaxed_dot_i8x16_i7x16_add_s (local.get $a) (local.get $b) ${sum})`, 16],
  },
  plain: {
    float: [(sum) => `(f32x4.add (f32x4.mul ${sum} (local.get $a)) (local.get $b))`, 4],
    integer: [(sum) => `(i32x4.add (i32x4.dot_i16x8_s ${sum} (local.get $a)) (local.get $b))`, 8],
  },
};

/** A module whose `spin(iterations, seed)` does `macs` multiply-adds in each iteration. */
function assemble([step, macsPerStep]) {
  const each = (line) => ACCUMULATORS.map(line).join('\n');
  const splat = (offset) => `(f32x4.splat (f32.add (local.get $seed) (f32.const ${offset})))`;
  const module = binaryen.parseText(`(module
    (func (export "spin") (param $left i32) (param $seed f32) (result i32)
      (local $a v128) (local $b v128) ${each((sum) => `(local ${sum} v128)`)}
      (local.set $a ${splat(0.25)}) (local.set $b ${splat(0.5)})
      ${each((sum, index) => `(local.set ${sum} ${splat(index + 1)})`)}
      (loop $again
        ${each((sum) => `(local.set ${sum} ${step(`(local.get ${sum})`)})`).repeat(4)}
        (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
      (i32x4.extract_lane 0 ${ACCUMULATORS.reduce((all, sum) => `(v128.xor ${all} (local.get ${sum}))`, '(local.get $a)')})))`);
  module.setFeatures(binaryen.Features.SIMD128 | binaryen.Features.RelaxedSIMD);
  return { bytes: [...module.emitBinary()], macs: 4 * ACCUMULATORS.length * macsPerStep };
}

/** Gives a function that measures the limit in `page`, in multiply-adds per millisecond. */
export async function limitMeter(page, { plain, integer }) {
  const kinds = plain ? ['plain'] : ['relaxed', 'plain'];
  const candidates = kinds.map((kind) => assemble(STEPS[kind][integer ? 'integer' : 'float']));
  await page.evaluate(async (modules) => {
    const rates = [];
    for (const { bytes, macs } of modules.filter((module) => WebAssembly.validate(new Uint8Array(module.bytes)))) {
      const { spin } = (await WebAssembly.instantiate(new Uint8Array(bytes))).instance.exports;
      rates.push((ms) => {
        const start = performance.now();
        let iterations = 0;
        for (; performance.now() - start < ms; iterations += 20_000) spin(20_000, 0);
        return (iterations * macs) / (performance.now() - start);
      });
    }
    // Without VNNI, the relaxed dot product is the slower one.
    globalThis.measureLimit = (ms) => Math.max(...rates.map((rate) => rate(ms)));
  }, candidates);
  const measure = (ms = 10) => page.evaluate((duration) => globalThis.measureLimit(duration), ms);
  await measure(100);
  return measure;
}
