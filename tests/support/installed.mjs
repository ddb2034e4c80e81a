// Runs functions in a fresh page of a browser, beside the package as it is installed from its tarball.
import assert from 'node:assert/strict';
import path from 'node:path';
import { after, before, describe } from 'node:test';
import { root } from '../../scripts/toolchain.mjs';
import { ISOLATED, lacks, launch, retryStalls, serve, visit } from './browser.mjs';
import { installPackage } from './package.mjs';

const DIST = '/node_modules/whippet-ml/dist';

/**
 * Calls `define(inPage, site)` for each of the browsers. `inPage(work, ...args)` calls `work` with the exports of
 * whippet-ml/lite and of images.mjs, and then the arguments. All pages have one origin. `site.pages` holds what it
 * serves, as for `serve`.
 */
export function inBrowsers(names, define) {
  const project = installPackage({ packages: [] });
  for (const name of names) {
    describe(name, { skip: lacks(name) }, () => {
      const site = { name, pages: {}, mayLog: false };
      let browser, server;
      before(async () => {
        const folders = { '/tests/': path.join(root, 'tests'), '/': project };
        server = await serve({ folders, pages: site.pages, headers: ISOLATED });
        browser = await launch(name);
      });
      after(() => (server.close(), browser?.close()));
      define(async (work, ...args) => {
        site.pages['/index.html'] = `<!doctype html><meta charset="utf-8"><script type="module">
          import * as lite from '${DIST}/lite.js';
          import * as images from '/tests/support/images.mjs';
          globalThis.result = (${work})({ ...lite, ...images }, ...${JSON.stringify(args)});
        </script>`;
        const { result, logged } = await retryStalls(name, () => visit(browser, server.url));
        if (!site.mayLog) assert.deepEqual(logged, []);
        return result;
      }, site);
    });
  }
}
