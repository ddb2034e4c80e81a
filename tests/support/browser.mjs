// Headless browsers, and the server to point them at.
import { setTimeout as sleep } from 'node:timers/promises';
import puppeteer from 'puppeteer-core';
import { findProgram, reasonToSkip, requireProgram } from '../../scripts/toolchain.mjs';
import { findWebKit, launchWebKit } from './webkit.mjs';

export { ISOLATED, serve } from '../../scripts/serve.mjs';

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

/** A flag with which Chromium reaches no other host, whatever a library asks for. */
export const LOOPBACK_ONLY = '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1';

export const ENGINES = ['chromium', 'firefox', 'webkit'];

/** The path of one of those, from the variables CHROMIUM and FIREFOX or from PATH. */
export function requireBrowser(name) {
  if (name === 'webkit') return requireProgram(findWebKit, ['webkit2gtk-driver', 'xvfb'], 'WebKitGTK');
  const { programs, packages } = BROWSERS[name];
  return requireProgram(() => findProgram(programs.filter(Boolean)), packages, name);
}

/** Why the tests in that browser must be skipped, or else false. */
export const lacks = (name) => reasonToSkip(() => requireBrowser(name));

export function launch(name = 'chromium', extraArgs = [], extraPrefsFirefox = {}) {
  if (name === 'webkit') return launchWebKit(requireBrowser(name));
  const { browser, args } = BROWSERS[name];
  return puppeteer.launch({
    browser,
    executablePath: requireBrowser(name),
    args: [...args, ...extraArgs],
    extraPrefsFirefox,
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

const STALLED = Symbol('stalled');

/**
 * Under WebDriver, about one in fifty of Firefox's `new Worker` calls inside a worker never returns, whatever the script,
 * and no preference turns that off. So there, `attempt` is started again, twice at most, if it has not ended in a minute.
 * An attempt that fails is not repeated.
 */
async function retryStalls(attempt) {
  for (let retries = 2; retries > 0; retries--) {
    const outcome = await Promise.race([attempt(), sleep(60_000, STALLED, { ref: false })]);
    if (outcome !== STALLED) return outcome;
    console.warn('Firefox stalled. Trying again.');
  }
  return attempt();
}

/**
 * After it compiles a wasm function, WebKitGTK signals every thread that runs wasm, and on x86 the signal's frame can
 * overwrite values that such a thread still needs. That hits about one page in some hundreds, so `attempt` is started once
 * more after a crash or a trap. One that Whippet causes comes again, and in the other browsers too.
 */
const retryCrash = (attempt) =>
  attempt().catch((error) => {
    if (!/page crash|RuntimeError/.test(`${error} ${error.cause}`)) throw error;
    console.warn(`WebKit failed. Trying again. ${error.cause ?? error}`);
    return attempt();
  });

/** Runs `attempt`, and again after a fault that the browser is known to have. */
export function retryBrowserFaults(browserName, attempt) {
  if (browserName === 'firefox') return retryStalls(attempt);
  return browserName === 'webkit' ? retryCrash(attempt) : attempt();
}
