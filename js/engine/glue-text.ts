// What wasm-bindgen's glue uses of TextDecoder, which an AudioWorklet and jsdom lack. The build gives it this one.
import { strFromU8 } from 'fflate';

export class TextDecoder {
  decode(bytes = new Uint8Array()): string {
    return strFromU8(bytes);
  }
}
