// What a visitor does on the demo's page, and what a host does to the visitor.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { root } from '../../../scripts/toolchain.mjs';
import { ISOLATED, retryBrowserFaults, serve } from '../../support/browser.mjs';

export const SITE = path.join(root, 'build', 'www-under-test');
const BASE = '/some/path/';

/** Ways to answer a request. */
export const refuse = (_, response) => response.writeHead(503).end();
export const stall = (_, response) => response.writeHead(200, { 'Content-Length': 1e9 }).write(Buffer.alloc(5e6));

/** Why a test that needs those downloads must be skipped, or else false. */
export function lacksDownloads(...names) {
  const index = JSON.parse(fs.readFileSync(path.join(SITE, 'downloads', 'index.json'), 'utf8'));
  const missing = names.find((name) => typeof index[name] !== 'object');
  return missing ? `the site has no ${missing}` : false;
}

class Visit {
  constructor(page, server, pages) {
    Object.assign(this, { page, server, pages });
  }

  /** From now on the host answers for that file with text or a function, or as usual if there is no `answer`. */
  answer(file, answer) {
    this.pages[BASE + file] = answer;
  }

  get requests() {
    return this.server.requests.map((request) => request.slice(BASE.length));
  }

  text(selector) {
    return this.page.$eval(selector, (found) => found.textContent);
  }

  texts(selector) {
    return this.page.$$eval(selector, (all) => all.map((found) => found.textContent));
  }

  click(selector) {
    return this.page.click(selector);
  }

  fill(selector, value) {
    return this.page.$eval(selector, (field, text) => (field.value = text), value);
  }

  until(condition, ...args) {
    return this.page.waitForFunction(condition, { timeout: 120_000, polling: 50 }, ...args);
  }

  /** Waits until a section's status matches, or its job has failed. */
  async expect(section, pattern) {
    const isSettled = (query, source) => {
      const status = document.querySelector(query);
      return new RegExp(source).test(status.textContent) || status.matches('.problem');
    };
    const selector = `#${section}-activity .status`;
    await this.until(isSettled, selector, pattern.source);
    assert.match(await this.text(selector), pattern);
  }

  /** Each file is its name, its bytes, and perhaps its type. */
  drop(...files) {
    const encoded = files.map(([name, bytes, type]) => [name, Buffer.from(bytes).toString('base64'), type]);
    return this.page.evaluate((all) => {
      const dataTransfer = new DataTransfer();
      for (const [name, base64, type] of all) {
        dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], name, { type }));
      }
      document.dispatchEvent(Object.defineProperty(new Event('drop'), 'dataTransfer', { value: dataTransfer }));
    }, encoded);
  }

  async assertFitsPhone() {
    await this.page.setViewport({ width: 360, height: 720 });
    assert.equal(await this.page.evaluate(() => document.documentElement.scrollWidth - innerWidth > 0), false);
  }
}

/**
 * Gives `inBoth` and `inChromium`, which declare a test whose body gets a `Visit`. Most tests need Chromium's fake devices
 * and software GPU, or take too long to do twice. In the options, `answers` are the host's from the start, and `prepare`
 * runs in the page before the demo does. An error that the page does not catch fails the test. `cancelsPhoto` spares
 * the tests of the other sections the time that the first one takes.
 */
export function visitor(browserName, getBrowser, { cancelsPhoto } = {}) {
  async function attempt(t, { headers = ISOLATED, answers = {}, prepare }, body) {
    const pages = Object.fromEntries(Object.entries(answers).map(([file, answer]) => [BASE + file, answer]));
    const server = await serve({ folders: { [BASE]: SITE }, pages, headers });
    const page = await getBrowser().newPage();
    t.after(() => page.close().finally(server.close));
    const errors = [];
    // Firefox counts its own note on a worker's missing script as an error of the page.
    page.on('pageerror', (error) => /Loading Worker from/.test(error) || errors.push(String(error)));
    if (prepare) await page.evaluateOnNewDocument(prepare);
    await page.goto(server.url + BASE);
    if (cancelsPhoto) await page.$eval('#vision-activity .cancel', (button) => button.click());
    await body(new Visit(page, server, pages));
    assert.deepEqual(errors, []);
  }
  const inBoth = (title, options, body) =>
    test(title, { skip: options.skip }, (t) => retryBrowserFaults(browserName, () => attempt(t, options, body)));
  return { inBoth, inChromium: browserName === 'chromium' ? inBoth : () => {} };
}
