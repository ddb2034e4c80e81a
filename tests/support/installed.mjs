// Runs functions in a fresh page of a browser, beside the package as it is installed from its tarball.
import assert from 'node:assert/strict';
import path from 'node:path';
import { after, before, describe } from 'node:test';
import { root } from '../../scripts/toolchain.mjs';
import { ISOLATED, lacks, launch, retryBrowserFaults, serve, visit } from './browser.mjs';
import { installPackage } from './package.mjs';

const DIST = '/node_modules/whippet-ml/dist';
const BLANK = '<!doctype html><meta charset="utf-8">';

/**
 * Calls `define(inPage, site)` for each of the browsers. `inPage(work, ...args)` calls `work` with the exports of
 * whippet-ml/lite and of images.mjs, and then the arguments. All pages have one origin. `site.pages` holds what it
 * serves, as for `serve`. `site.inLastingPage` is like `inPage`, but quicker, since its page and its engine stay.
 */
export function inBrowsers(names, define) {
  const project = installPackage({ packages: [] });
  for (const name of names) {
    describe(name, { skip: lacks(name) }, () => {
      const site = { name, pages: { '/blank.html': BLANK }, mayLog: false };
      let browser, server;
      before(async () => {
        const folders = { '/tests/': path.join(root, 'tests'), '/': project };
        server = await serve({ folders, pages: site.pages, headers: ISOLATED });
        browser = await launch(name);
      });
      after(() => (server.close(), browser?.close()));
      const call = (work, args) => `Promise.all([import('${DIST}/lite.js'), import('/tests/support/images.mjs')])
        .then(([lite, images]) => (${work})({ ...lite, ...images }, ...${JSON.stringify(args)}))`;
      let lasting;
      site.inLastingPage = async (work, ...args) => {
        if (!lasting) await (lasting = await browser.newPage()).goto(`${server.url}/blank.html`);
        return lasting.evaluate(call(work, args));
      };
      define(async (work, ...args) => {
        site.pages['/index.html'] = `${BLANK}<script type="module">globalThis.result = ${call(work, args)};</script>`;
        const { result, logged } = await retryBrowserFaults(name, () => visit(browser, server.url));
        if (!site.mayLog) assert.deepEqual(logged, []);
        return result;
      }, site);
    });
  }
}
