// A static server on loopback, for the demo, the tests and the benchmark.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { pipeline } from 'node:stream';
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
  '.wav': 'audio/wav',
};

export const ISOLATED = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };

/** A browser may keep the file, and asks each time whether it has changed. */
function sendFile(request, response, file) {
  const { size, mtimeMs } = fs.statSync(file);
  const tag = `"${size}-${mtimeMs}"`;
  response.setHeader('Cache-Control', 'no-cache').setHeader('ETag', tag);
  if (request.headers['if-none-match'] === tag) return response.writeHead(304).end();
  // It is no fault of the server's if the browser stops listening.
  pipeline(fs.createReadStream(file), response.setHeader('Content-Length', size), () => {});
}

/**
 * `folders` maps URL prefixes to folders. `pages` maps URL paths to text, or to a function that answers the request.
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
    const [page, file] = [pages[pathname], locate(pathname)];
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    if (page === undefined && !file) return response.writeHead(pathname === '/favicon.ico' ? 204 : 404).end();
    response.setHeader('Content-Type', TYPES[path.extname(pathname)] ?? 'application/octet-stream');
    if (page === undefined) sendFile(request, response, file);
    else if (typeof page === 'function') page(request, response);
    else response.setHeader('Content-Length', Buffer.byteLength(page)).end(page);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}
