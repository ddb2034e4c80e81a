import { test } from 'node:test';
import { ISOLATED, launch, serve } from '../support/browser.mjs';
import { assertSuitePassed, bundleSuite } from '../support/tfjs/suite.mjs';

test("tfjs-core's own suite passes in Chromium, with its groups for browsers", async (context) => {
  const server = await serve({
    headers: ISOLATED,
    pages: {
      '/index.html': '<!doctype html><meta charset="utf-8"><body><script src="/suite.js"></script>',
      '/suite.js': await bundleSuite('browser'),
    },
  });
  context.after(server.close);
  const browser = await launch();
  context.after(() => browser.close());
  const page = await browser.newPage();
  await page.setRequestInterception(true);
  page.on('request', (request) =>
    /^https?:/.test(request.url()) && !request.url().startsWith(server.url) ? request.abort() : request.continue(),
  );
  await page.goto(server.url);
  assertSuitePassed(await page.evaluate(() => globalThis.runSuite()), 4370);
});
