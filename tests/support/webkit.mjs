// WebKitGTK, Safari's engine, through WebDriver, with as much of Puppeteer's interface as the tests and the
// benchmark use.
//
// It has one window, so a new page takes the place of the last. WebDriver cannot read its console.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findProgram } from '../../scripts/toolchain.mjs';

const TIMEOUT_MS = 180_000;

/** Debian keeps the browser in a folder of the architecture's libraries. */
export function findWebKit() {
  if (!findProgram(['WebKitWebDriver']) || !findProgram(['Xvfb'])) return undefined;
  const libraries = fs.readdirSync('/usr/lib').filter((name) => name.endsWith('-linux-gnu'));
  const folders = libraries.flatMap((name) =>
    ['webkit2gtk-4.1', 'webkit2gtk-4.0'].map((own) => path.join('/usr/lib', name, own)),
  );
  return folders.map((folder) => path.join(folder, 'MiniBrowser')).find(fs.existsSync);
}

async function freePort() {
  const server = net.createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Repeats `attempt` until it gives something. */
async function until(what, attempt) {
  for (const end = Date.now() + TIMEOUT_MS; Date.now() < end; await sleep(50)) if (await attempt()) return;
  throw new Error(`WebKit timed out waiting for ${what}`);
}

export async function launchWebKit(binary) {
  const screen = spawn('Xvfb', ['-displayfd', '1', '-nolisten', 'tcp'], { stdio: ['ignore', 'pipe', 'ignore'] });
  const [display] = await once(screen.stdout, 'data');
  const port = await freePort();
  const env = {
    ...process.env,
    DISPLAY: `:${parseInt(display)}`,
    JSC_useSharedArrayBuffer: '1',
    WEBKIT_DISABLE_COMPOSITING_MODE: '1',
  };
  const driver = spawn('WebKitWebDriver', ['--host=127.0.0.1', `--port=${port}`], { env, stdio: 'ignore' });
  // The browser ends with its screen.
  function stop() {
    process.off('exit', stop);
    for (const child of [driver, screen]) child.kill();
  }
  process.once('exit', stop);

  let session;
  let version;
  let hasCrashed = false;

  async function send(method, route, body) {
    const response = await fetch(`http://127.0.0.1:${port}${route}`, { method, body: body && JSON.stringify(body) });
    const { value } = await response.json();
    if (value?.error === 'invalid session id') hasCrashed = true;
    if (!response.ok) throw new Error(`WebKit: ${value.error}: ${value.message}`);
    return value;
  }

  async function startSession() {
    const alwaysMatch = {
      'webkitgtk:browserOptions': { binary, args: ['--automation'] },
      timeouts: { script: TIMEOUT_MS },
    };
    const { sessionId, capabilities } = await send('POST', '/session', { capabilities: { alwaysMatch } });
    session = `/session/${sessionId}`;
    version = `WebKitGTK/${capabilities.browserVersion}`;
    hasCrashed = false;
  }

  try {
    await until('its driver', () => send('GET', '/status').catch(() => false));
    await startSession();
  } catch (error) {
    stop();
    throw error;
  }

  async function evaluate(work, ...args) {
    const script = `const done = arguments[1];
      (async () => (${work})(...arguments[0]))().then((value) => done(JSON.stringify({ value })), (error) => done(JSON.stringify({ error: [error, error?.stack].join(' at ') })));`;
    const { value, error } = JSON.parse(await send('POST', `${session}/execute/async`, { script, args: [args] }));
    if (error) throw new Error(error);
    return value;
  }

  const goto = (url) => send('POST', `${session}/url`, { url });
  const page = {
    goto,
    evaluate,
    waitForFunction: (holds) => until(holds, () => evaluate(holds)),
    close: async () => hasCrashed || goto('about:blank'),
    bringToFront() {},
    on() {},
    setDefaultTimeout() {},
  };
  return {
    async newPage() {
      if (hasCrashed) await startSession();
      return page;
    },
    version: async () => version,
    close: () => send('DELETE', session).finally(stop),
  };
}
