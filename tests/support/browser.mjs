// A static server on loopback, and headless browsers to point at it.
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import puppeteer from 'puppeteer-core';
import { findProgram, requireProgram } from '../../scripts/toolchain.mjs';

const TYPES = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.css': 'text/css',
  '.json': 'application/json',
  '.wasm': 'application/wasm',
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
      .find((file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile());
  const server = http.createServer((request, response) => {
    const pathname = decodeURIComponent(new URL(request.url, 'http://localhost').pathname).replace(
      /\/$/,
      '/index.html',
    );
    requests.push(pathname);
    const file = locate(pathname);
    const body = pages[pathname] ?? (file && fs.readFileSync(file));
    if (body === undefined) return response.writeHead(pathname === '/favicon.ico' ? 204 : 404, headers).end();
    const type = TYPES[path.extname(pathname)] ?? 'application/octet-stream';
    response.writeHead(200, { ...headers, 'Content-Type': type, 'Content-Length': Buffer.byteLength(body) }).end(body);
  });
  await new Promise((resolve) => server.listen(port, '127.0.0.1', resolve));
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}

const BROWSERS = {
  chromium: {
    browser: 'chrome',
    programs: [process.env.CHROMIUM, 'chromium', 'chromium-browser', 'google-chrome'],
    packages: ['chromium'],
    args: ['--disable-quic', '--disable-component-update', ...(process.getuid?.() === 0 ? ['--no-sandbox'] : [])],
  },
  firefox: {
    browser: 'firefox',
    programs: [process.env.FIREFOX, 'firefox-esr', 'firefox'],
    packages: ['firefox-esr'],
    args: [],
  },
};

/** The path of `chromium` or `firefox`, from the variables CHROMIUM and FIREFOX or from PATH. */
export function requireBrowser(name) {
  const { programs, packages } = BROWSERS[name];
  return requireProgram(() => findProgram(programs.filter(Boolean)), packages, name);
}

export function launch(name = 'chromium', extraArgs = []) {
  const { browser, args } = BROWSERS[name];
  return puppeteer.launch({
    browser,
    executablePath: requireBrowser(name),
    args: [...args, ...extraArgs],
    timeout: 120_000,
    protocolTimeout: 600_000,
  });
}

/** Opens `url` and waits for the page's `globalThis.result`. Gives its value, and all that was logged meanwhile. */
export async function visit(browser, url) {
  const page = await browser.newPage();
  page.setDefaultTimeout(180_000);
  const logged = [];
  page.on('console', (message) => logged.push(message.text()));
  page.on('pageerror', (error) => logged.push(String(error)));
  try {
    await page.goto(url);
    await page.waitForFunction(() => 'result' in globalThis, { polling: 50 });
    return { result: await page.evaluate(() => globalThis.result), logged };
  } catch (cause) {
    throw new Error(`${url} gave no result. It logged: ${logged.join('\n')}`, { cause });
  } finally {
    await page.close();
  }
}
