// A user's code for Transformers.js, in any of its versions, in a browser or in Node.

/** `places.models` is the folder or the URL of the models. */
function load({ env, pipeline }, places, task, model, options) {
  Object.assign(env, { allowRemoteModels: false, allowLocalModels: true, useBrowserCache: false });
  env.localModelPath = places.models;
  // Version 2 knows only `quantized`, and the later ones only `dtype`.
  return pipeline(task, model, { quantized: options.dtype === 'q8', ...options });
}

export async function embed(library, places, { model, dtype }) {
  const extractor = await load(library, places, 'feature-extraction', model, { dtype });
  const sentences = ['A whippet can outrun a horse over a short distance.', 'It is raining.'];
  const { data } = await extractor(sentences, { pooling: 'mean', normalize: true });
  await extractor.dispose();
  return { values: [...data] };
}

/** `samples` are at 16 kHz. */
export async function transcribe(library, places, { dtype }, samples) {
  const recognizer = await load(library, places, 'automatic-speech-recognition', 'whisper', { dtype });
  const { text } = await recognizer(samples, { language: 'english', task: 'transcribe' });
  await recognizer.dispose();
  return { text };
}

export async function classify(library, places) {
  const classifier = await load(library, places, 'image-classification', 'resnet-50', { dtype: 'fp32' });
  // A browser and Node resize a picture differently, so this is cut to the size that the model wants.
  Object.assign(classifier.processor.image_processor, { do_resize: false });
  const photo = await (await library.RawImage.read(places.photo)).crop([130, 50, 353, 273]);
  const classes = await classifier(photo, { top_k: 3 });
  return { text: classes.map(({ label }) => label).join('; '), values: classes.map(({ score }) => score) };
}

export async function answer(library, places) {
  const options = { dtype: 'q4', use_external_data_format: true };
  const generator = await load(library, places, 'text-generation', 'smollm2', options);
  const question = { role: 'user', content: 'What is the capital of France?' };
  const [reply] = await generator([question], { max_new_tokens: 7, do_sample: false });
  return { text: reply.generated_text.at(-1).content };
}
