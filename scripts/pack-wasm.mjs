// Compresses a wasm module into the text that js/engine/unpack.ts reads, which is a quarter smaller than gzip makes it.
//
// Opcodes repeat far more than their operands do, so most kinds of operand go to streams of their own. The module is not
// parsed: every byte outside an operand is taken for an opcode, which costs a little room, and is undone exactly.
import { compress, init } from '@bokuweb/zstd-wasm';

const STREAMS = ['opcodes', 'locals', 'constants', 'offsets', 'labels'];

/** From one opcode to another, the streams of the LEB128 numbers that follow. */
const OPERANDS = [
  [0x0c, 0x0d, ['labels']], // br, br_if
  [0x10, 0x10, ['opcodes']], // call, whose target foretells the code round it
  [0x20, 0x22, ['locals']], // local.get, local.set, local.tee
  [0x28, 0x3e, ['opcodes', 'offsets']], // loads and stores, with their alignment
  [0x41, 0x41, ['constants']], // i32.const
  [0x42, 0x42, ['opcodes']], // i64.const
  [0xfc, 0xfd, ['opcodes']], // the prefixes of longer opcodes
];

const streamsAfter = Array.from({ length: 256 }, (_, opcode) => {
  const names = OPERANDS.find(([first, last]) => opcode >= first && opcode <= last)?.[2] ?? [];
  return names.map((name) => STREAMS.indexOf(name));
});

const zstd = init();

export async function packWasm(wasm, { quick = false } = {}) {
  const streams = STREAMS.map(() => []);
  for (let at = 0; at < wasm.length;) {
    const opcode = wasm[at++];
    streams[0].push(opcode);
    for (const stream of streamsAfter[opcode]) {
      for (let byte = 0x80; byte >= 0x80 && at < wasm.length;) streams[stream].push((byte = wasm[at++]));
    }
  }
  const table = streamsAfter.map((own) => own.reduceRight((nibbles, stream) => (nibbles << 4) | (stream + 1), 0));
  await zstd;
  const frames = [table, ...streams].map((bytes) => compress(Uint8Array.from(bytes), quick ? 1 : 19));
  return frames.map((frame) => Buffer.from(frame).toString('base64')).join('.');
}
