// node peak.mjs path|url|blob SMALL LARGE
// Loads the small model, and prints how far loading the large one then raises the process's peak of memory.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { loadModel } from 'whippet-ml/lite';

const [kind, ...files] = process.argv.slice(2);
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
