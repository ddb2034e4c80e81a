// A page in Chromium with WebGPU on SwiftShader, or on the adapter that the flags in WHIPPET_GPU_FLAGS give. Or one in
// Firefox, on Mesa's lavapipe.
import fs from 'node:fs';
import path from 'node:path';
import { after, before } from 'node:test';
import { reasonToSkip, requireProgram, root } from '../../../scripts/toolchain.mjs';
import { ISOLATED, lacks, launch, serve } from '../browser.mjs';

/** Videos and canvases reach WebGPU only if the rest of the browser draws with SwiftShader too. */
const SWIFTSHADER = '--enable-features=Vulkan --use-vulkan=swiftshader --use-angle=swiftshader';
const FLAGS = ['--enable-unsafe-webgpu', ...(process.env.WHIPPET_GPU_FLAGS ?? SWIFTSHADER).split(' ').filter(Boolean)];

export function requireVulkan() {
  const hasDriver = () => process.platform !== 'linux' || fs.existsSync('/usr/share/vulkan/icd.d');
  requireProgram(hasDriver, ['mesa-vulkan-drivers'], 'a Vulkan driver');
}

/** Why the tests of WebGPU in that browser must be skipped, or else false. */
export const lacksGpu = (name) => lacks(name) || (name === 'firefox' && reasonToSkip(requireVulkan));

function launchFirefox() {
  return launch('firefox', [], { 'dom.webgpu.enabled': true, 'gfx.webgpu.ignore-blocklist': true });
}

/**
 * Opens the page for this file's tests. Gives `inPage(work, ...args)`, which calls `work` there with the exports of
 * page.mjs and the arguments. It fails if the page logs anything meanwhile, as WebGPU does for an uncaught error.
 */
export function openPage(folders = {}, browserName = 'chromium') {
  let server, browser, page;
  const logged = [];
  before(async () => {
    const own = { '/dist/': path.join(root, 'dist'), '/tests/': path.join(root, 'tests') };
    const pages = { '/index.html': '<!doctype html><body>' };
    server = await serve({ folders: { ...own, ...folders }, pages, headers: ISOLATED });
    browser = await (browserName === 'firefox' ? launchFirefox() : launch('chromium', FLAGS));
    page = await browser.newPage();
    page.on('console', (message) => logged.push(message.text()));
    page.on('pageerror', (error) => logged.push(String(error)));
    await page.goto(server.url);
  });
  after(() => (server.close(), browser?.close()));
  return async (work, ...args) => {
    const call = `import('/tests/support/gpu/page.mjs').then((tools) => (${work})(tools, ...${JSON.stringify(args)}))`;
    const result = await page.evaluate(call);
    if (logged.length > 0) throw new Error(`The page logged: ${logged.splice(0).join('\n')}`);
    return result;
  };
}
