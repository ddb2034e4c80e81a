// The sections that run on Transformers.js: search, speech and chat.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { speechSamples } from '../../../scripts/onnx-models.mjs';
import { run } from '../../../scripts/toolchain.mjs';
import { wave } from '../../../scripts/wave.mjs';
import { writeOnnx } from '../../support/onnx.mjs';
import { lacksDownloads, refuse, SITE, stall } from './visitor.mjs';

const MARKUP = '<img src=x onerror=alert(1)>';
const MINILM = 'downloads/minilm/model_quantized.onnx';
/** "Oh, hello. I didn't know you were there." */
const GREETING = [7.5, 9.8];

/** The flags with which Chromium's microphone hears the greeting, over and over. */
export function fakeMicrophone() {
  if (lacksDownloads('recording')) return [];
  const file = path.join(SITE, 'microphone.wav');
  fs.writeFileSync(file, wave(speechSamples(...GREETING)));
  return [`--use-file-for-fake-audio-capture=${file}`];
}

/** The folder of a language model that follows each word with the next of its vocabulary, and has external weights. */
function writeParrot() {
  const words = ['[UNK]', 'one', 'two', '<b>three</b>', 'four', '[END]'];
  const count = words.length;
  const table = Float32Array.from({ length: count ** 2 }, (_, at) => Number(at % count === Math.floor(at / count) + 1));
  const ids = { name: 'input_ids', dtype: 'int64', shape: ['batch_size', 'sequence_length'] };
  const logits = { name: 'logits', dtype: 'float32' };
  const weights = { dtype: 'float32', shape: [count, count], external: { location: 'model.onnx_data' } };
  const nodes = [{ op: 'Gather', inputs: [weights, ids], outputs: [logits] }];
  const files = {
    'onnx/model.onnx': writeOnnx({ nodes, inputs: [ids], outputs: [logits] }),
    'onnx/model.onnx_data': table,
    'config.json': JSON.stringify({ model_type: 'llama', num_hidden_layers: 0, eos_token_id: count - 1 }),
    'chat_template.jinja': '{{ messages[-1].content }}',
    'tokenizer_config.json': JSON.stringify({ eos_token: '[END]', pad_token: '[END]' }),
    'tokenizer.json': JSON.stringify({
      added_tokens: [{ id: count - 1, content: '[END]', special: true }],
      normalizer: null,
      pre_tokenizer: { type: 'WhitespaceSplit' },
      post_processor: null,
      decoder: { type: 'WordPiece', prefix: '##' },
      model: {
        type: 'WordPiece',
        unk_token: '[UNK]',
        continuing_subword_prefix: '##',
        vocab: Object.fromEntries(words.map((word, id) => [word, id])),
      },
    }),
  };
  const folder = path.join(SITE, 'parrot');
  fs.mkdirSync(path.join(folder, 'onnx'), { recursive: true });
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), content);
  return folder;
}

/** The browser lists the folder before the page hears of it, so this waits for the status to change. */
async function chooseFolder(visit, folder) {
  const status = '#chat-activity .status';
  const before = await visit.text(status);
  await (await visit.page.$('#choose-folder-file')).uploadFile(folder);
  await visit.until((query, text) => document.querySelector(query).textContent !== text, status, before);
}

async function send(visit, message) {
  await visit.fill('#message', message);
  await visit.click('#chat-form button');
}

export function testLanguage({ inBoth, inChromium }) {
  const needing = (...names) => ({ skip: lacksDownloads('transformers', ...names) });

  inBoth(
    'search finds a line by its meaning, on Whippet, and the line stays text',
    needing('minilm'),
    async (visit) => {
      await visit.until(() => document.querySelector('#search-model').textContent.startsWith('24 MB'));
      await visit.click('#search-form button');
      await visit.expect('search', /Searched 8 lines/);
      assert.match(await visit.text('#matches .label'), /router/);
      await visit.fill('#lines', `The soup needs salt.\n\nA puppy barked. ${MARKUP}\nShares fell today.`);
      await visit.fill('#query', 'noisy dog');
      await visit.click('#search-form button');
      await visit.expect('search', /Searched 3 lines/);
      assert.equal(await visit.text('#matches .label'), `A puppy barked. ${MARKUP}`);
      assert.deepEqual(
        visit.requests.filter((file) => /\.(onnx|wasm)$/.test(file)),
        [MINILM],
      );
      await visit.assertFitsPhone();
      await visit.fill('#lines', Array.from({ length: 2001 }, (_, index) => index).join('\n'));
      await visit.click('#search-form button');
      await visit.expect('search', /there are 2001 lines, and the most is 2000/);
    },
  );

  inChromium(
    'a download shows its progress, and can be cancelled, or tried again',
    needing('minilm'),
    async (visit) => {
      const closed = new Promise((resolve) =>
        visit.answer(MINILM, (request, response) => stall(request, response.on('close', resolve))),
      );
      await visit.click('#search-form button');
      await visit.until(() => document.querySelector('#search-activity .detail').textContent === '5 MB of 24 MB');
      await visit.click('#search-activity .cancel');
      await closed;
      await visit.expect('search', /Cancelled/);

      visit.answer(MINILM, 'too short');
      await visit.click('#search-form button');
      await visit.expect('search', /was cut short/);
      visit.answer(MINILM);
      for (const file of ['language/worker.js', 'downloads/transformers/transformers.js']) {
        visit.answer(file, refuse);
        await visit.click('#search-activity .retry');
        await visit.expect('search', new RegExp(`The search failed: .*${file}`));
        visit.answer(file);
      }
      await visit.click('#search-activity .retry');
      await visit.expect('search', /Searched 8 lines/);
    },
  );

  inChromium('a site builds without its downloads, and says so in their places', {}, async (visit) => {
    const site = path.join(SITE, 'offline');
    // With no programs on its path, it can fetch nothing.
    const env = { PATH: '', XDG_CACHE_HOME: path.join(site, 'cache') };
    run(process.execPath, ['scripts/download-demo.mjs', site], { env, stdio: 'pipe' });
    const index = JSON.parse(fs.readFileSync(path.join(site, 'downloads', 'index.json'), 'utf8'));
    visit.answer('downloads/index.json', JSON.stringify({ ...index, transformers: {}, whisper: 'pending' }));
    await visit.page.reload();
    await visit.until(() => document.querySelectorAll('.absent').length === 2);
    assert.match(await visit.text('#search-model'), /built without MiniLM, which could not be downloaded/);
    assert.match(await visit.text('#chat-model'), /built without SmolLM2/);
    assert.equal(await visit.text('#chat-name'), 'No model yet');
    await visit.click('#search-form button');
    await visit.expect('search', /built without MiniLM/);
    visit.answer('downloads/index.json', JSON.stringify({ transformers: {}, whisper: { 'model.onnx': 3e6 } }));
    await visit.until(() => document.querySelector('#speech-model').textContent.startsWith('3 MB'));
    await visit.expect('vision', /Found 1 face/);
  });

  inChromium(
    'speech is written down from the sample, a file and the microphone',
    needing('whisper', 'recording'),
    async (visit) => {
      const refusals = [
        ['not sound', /not sound in a format/],
        [wave(new Float32Array(16_000)), /it is silent/],
        [wave(new Float32Array(601 * 3000), 3000), /longer than 10 minutes/],
      ];
      for (const [bytes, reason] of refusals) {
        await visit.drop(['sound.wav', bytes, 'audio/wav']);
        await visit.expect('speech', reason);
      }
      assert.ok(!visit.requests.some((file) => file.includes('whisper')));

      await visit.click('#sample-sound');
      await visit.expect('speech', /Writing it down/);
      await visit.click('#speech-activity .cancel');
      await visit.expect('speech', /Cancelled/);

      await visit.click('#sample-sound');
      await visit.expect('speech', /Wrote down 3.3 s/);
      assert.match(await visit.text('#transcript'), /^Hello.*didn't know you were there/);

      await visit.drop(['places.wav', wave(speechSamples(14.4, 17.9)), 'audio/wav']);
      await visit.expect('speech', /Wrote down 3.5 s/);
      assert.match(await visit.text('#transcript'), /Texas.*Chicago/);

      await visit.click('#record');
      await visit.until(() => /^[3-9] s/.test(document.querySelector('#speech-activity .detail').textContent));
      await visit.click('#record');
      await visit.expect('speech', /Wrote down/);
      // The recording starts and ends anywhere in the greeting.
      assert.match(await visit.text('#transcript'), /hello|you were there/i);
      assert.equal(visit.requests.filter((file) => file.includes('encoder_model')).length, 1);
    },
  );

  inChromium('a model from the visitor’s folder answers, and both sides stay text', needing(), async (visit) => {
    const folder = writeParrot();
    await chooseFolder(visit, path.join(folder, 'onnx'));
    await visit.expect('chat', /^onnx cannot be used: the folder has no config.json/);
    await chooseFolder(visit, folder);
    await visit.expect('chat', /^parrot is ready/);
    await send(visit, `${MARKUP} one`);
    await visit.expect('chat', /Wrote 4 tokens/);
    assert.deepEqual(await visit.texts('#messages li'), [`${MARKUP} one`, 'two <b>three</b> four']);
    assert.match(await visit.text('#chat-speed'), /^[\d.]+ tokens a second/);
  });

  inChromium('SmolLM2 streams its reply, which can be cancelled', needing('smollm2'), async (visit) => {
    await send(visit, 'Write a long story about a dog.');
    await visit.until(() => document.querySelector('.assistant')?.textContent.length > 20);
    await visit.click('#chat-activity .cancel');
    await visit.expect('chat', /Cancelled/);
    await visit.click('#clear-chat');
    await send(visit, 'What is the capital of France?');
    await visit.until(() => document.querySelector('.assistant')?.textContent.includes('Paris'));
  });
}
