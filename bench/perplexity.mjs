// The perplexity of SmolLM2 in 4 bits on a text, here and in onnxruntime-web. Its file lets Whippet round the data of
// products to 8 bits, which onnxruntime-web does not do.
//
//   node bench/perplexity.mjs <text file> [--tokens=2048] [--context=512]
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { parseArgs } from 'node:util';
import * as official from 'onnxruntime-web';
import * as whippet from '../dist/node/ort.mjs';
import { peerProject } from '../scripts/onnx-libraries.mjs';
import { exported } from '../scripts/onnx-models.mjs';
import { table } from './tables.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { tokens: { type: 'string', default: '2048' }, context: { type: 'string', default: '512' } },
});
if (positionals.length !== 1) throw new Error('Name a text file, such as alice29.txt of the Canterbury corpus.');

const read = (name) => fs.readFileSync(path.join(exported('smollm2'), name));
const [config, ...settings] = ['config', 'tokenizer', 'tokenizer_config'].map((name) =>
  JSON.parse(read(`${name}.json`)),
);
const { Tokenizer } = createRequire(path.join(peerProject(), 'package.json'))('@huggingface/tokenizers');
// Lines that are wrapped in the file are joined into their paragraphs.
const paragraphs = fs
  .readFileSync(positionals[0], 'utf8')
  .trim()
  .split(/\s*\n\s*\n\s*/);
const text = paragraphs.map((paragraph) => paragraph.replaceAll(/\s+/g, ' ')).join('\n\n');
const tokens = new Tokenizer(...settings).encode(text).ids.slice(0, Number(options.tokens));

/** For each token but the first of each context: its loss, and the token that the model would have chosen. */
async function predictions({ InferenceSession, Tensor, env }) {
  env.wasm.numThreads = 1;
  const externalData = [{ path: 'model_q4.onnx_data', data: read('onnx/model_q4.onnx_data') }];
  const session = await InferenceSession.create(read('onnx/model_q4.onnx'), { externalData });
  const { num_key_value_heads: groups, num_attention_heads: heads, hidden_size: width, vocab_size: words } = config;
  const noPast = new Tensor('float32', [], [1, groups, 0, width / heads]);
  const row = (values) => new Tensor('int64', values.map(BigInt), [1, values.length]);
  const found = [];
  for (let start = 0; start < tokens.length; start += Number(options.context)) {
    const ids = tokens.slice(start, start + Number(options.context));
    const given = { input_ids: row(ids), attention_mask: row(ids.map(() => 1)) };
    const feeds = Object.fromEntries(session.inputNames.map((name) => [name, given[name] ?? noPast]));
    const { data } = (await session.run(feeds, ['logits'])).logits;
    for (const [at, next] of ids.slice(1).entries()) {
      const logits = data.subarray(at * words, (at + 1) * words);
      const top = logits.reduce((a, b) => Math.max(a, b));
      const total = logits.reduce((sum, logit) => sum + Math.exp(logit - top), 0);
      found.push({ loss: Math.log(total) + top - logits[next], choice: logits.indexOf(top) });
    }
  }
  await session.release();
  return found;
}

const runs = { 'onnxruntime-web': await predictions(official), Whippet: await predictions(whippet) };
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
const rows = Object.entries(runs).map(([name, found]) => [
  name,
  Math.exp(mean(found.map(({ loss }) => loss))).toFixed(3),
  `${(100 * mean(found.map(({ choice }, at) => Number(choice === runs['onnxruntime-web'][at].choice)))).toFixed(1)}%`,
]);
console.log(table([[`${tokens.length} tokens`, 'Perplexity', 'Same choice'], ...rows]));
