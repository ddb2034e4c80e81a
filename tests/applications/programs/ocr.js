// Runs RapidOCR's detector on a page.

const WIDTH = 384;
const HEIGHT = 192;
const CELL = 8;

/** Gives how much of each cell of the picture is text. */
export async function findText({ InferenceSession, Tensor }, places) {
  const context = new OffscreenCanvas(WIDTH, HEIGHT).getContext('2d');
  context.drawImage(await createImageBitmap(await (await fetch(places.page)).blob()), 0, 0);
  const options = { tensorFormat: 'BGR', norm: { bias: -127.5, mean: 127.5 } };
  const picture = await Tensor.fromImage(context.getImageData(0, 0, WIDTH, HEIGHT), options);
  const session = await InferenceSession.create(places.detector);
  const [map] = Object.values(await session.run({ [session.inputNames[0]]: picture }));
  const cells = new Float32Array((WIDTH * HEIGHT) / CELL ** 2);
  map.data.forEach((probability, at) => {
    const row = Math.floor(at / WIDTH / CELL);
    const column = Math.floor((at % WIDTH) / CELL);
    cells[(row * WIDTH) / CELL + column] += probability / CELL ** 2;
  });
  return { values: [...cells] };
}
