// node peak.mjs write|path|url|blob FOLDER
// Writes two models. Or loads the small one, and prints how far loading the large one then raises the process's peak of memory.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { loadModel } from 'whippet-ml/lite';
import { F32, graph, input, node, tensor } from './cases/define.mjs';
import { writeModel } from './model.mjs';

const [kind, folder] = process.argv.slice(2);
const files = ['small', 'large'].map((name) => path.join(folder, `${name}.tflite`));
if (kind === 'write') {
  const nodes = [];
  for (let x = input(F32, [1, 1024]); nodes.length < 64; [x] = nodes.at(-1).outputs) {
    nodes.push(node('FULLY_CONNECTED', [x, tensor(F32, [1024, 1024], { data: new Float32Array(2 ** 20) })], F32));
  }
  fs.writeFileSync(files[0], writeModel(graph(nodes.slice(0, 1))));
  fs.writeFileSync(files[1], writeModel(graph(nodes)));
  process.exit();
}

const server = http.createServer(({ url }, response) => fs.createReadStream(files[url.slice(1)]).pipe(response));
await once(server.listen(0, '127.0.0.1'), 'listening');
const sources = {
  path: (index) => files[index],
  url: (index) => `http://127.0.0.1:${server.address().port}/${index}`,
  blob: (index) => fs.openAsBlob(files[index]),
};
const load = async (index) => loadModel(await sources[kind](index), { threads: 1 });

(await load(0)).dispose();
const before = process.memoryUsage.rss();
const { memory } = await load(1);
console.log(JSON.stringify({ held: memory, grown: 1024 * process.resourceUsage().maxRSS - before }));
process.exit();
