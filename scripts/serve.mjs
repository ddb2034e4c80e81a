// A static server on loopback, for the demo, the tests and the benchmark.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { unescape } from 'node:querystring';

const TYPES = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.css': 'text/css',
  '.json': 'application/json',
  '.wasm': 'application/wasm',
  '.png': 'image/png',
  '.svg': 'image/svg+xml',
};

export const ISOLATED = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };

/**
 * `folders` maps URL prefixes to folders, and `pages` maps URL paths to text.
 * Resolves to the server's `url`, the paths it was asked for, and `close`.
 */
export async function serve({ folders = {}, pages = {}, headers = {}, port = 0 }) {
  const requests = [];
  const locate = (pathname) =>
    Object.entries(folders)
      .filter(([prefix]) => pathname.startsWith(prefix))
      .map(([prefix, folder]) => path.join(folder, path.normalize(`/${pathname.slice(prefix.length)}`)))
      .find((file) => fs.existsSync(file) && fs.statSync(file).isFile());
  const server = http.createServer((request, response) => {
    const pathname = unescape(request.url.split('?')[0]).replace(/\/$/, '/index.html');
    requests.push(pathname);
    const file = locate(pathname);
    const body = pages[pathname] ?? (file && fs.readFileSync(file));
    if (body === undefined) return response.writeHead(pathname === '/favicon.ico' ? 204 : 404, headers).end();
    const type = TYPES[path.extname(pathname)] ?? 'application/octet-stream';
    response.writeHead(200, { ...headers, 'Content-Type': type, 'Content-Length': Buffer.byteLength(body) }).end(body);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}
