// Undoes scripts/pack-wasm.mjs.
import { toByteArray } from 'base64-js';
import { decompress } from 'fzstd';

/**
 * `packed` is Zstandard frames in base64, with dots between them: a table, the opcodes, and streams of operands.
 * For each opcode, the table has a nibble for each operand, which is one more than its stream.
 */
export function unpackWasm(packed: string): Uint8Array<ArrayBuffer> {
  // An AudioWorklet and jsdom have neither atob nor DecompressionStream.
  const [table, ...streams] = packed.split('.').map((frame) => decompress(toByteArray(frame)));
  const wasm = new Uint8Array(streams.reduce((sum, stream) => sum + stream.length, 0));
  const read = new Int32Array(streams.length);
  const opcodes = streams[0]!;
  for (let at = 0; at < wasm.length;) {
    const opcode = (wasm[at++] = opcodes[read[0]!++]!);
    for (let operands = table![opcode]!; operands !== 0; operands >>= 4) {
      const stream = (operands & 15) - 1;
      // Every byte of a LEB128 number but the last has its top bit set.
      while ((wasm[at++] = streams[stream]![read[stream]!++]!) >= 0x80);
    }
  }
  return wasm;
}
