// The demo, built and driven as a visitor would, from a sub-path of a static host. Each section's tests are in demo/.
import fs from 'node:fs';
import { after, before, describe } from 'node:test';
import { buildDemo, photoFile } from '../../scripts/build-demo.mjs';
import { reasonToSkip, run } from '../../scripts/toolchain.mjs';
import { lacks, launch, LOOPBACK_ONLY } from '../support/browser.mjs';
import { testInspector } from './demo/inspector.mjs';
import { fakeMicrophone, testLanguage } from './demo/language.mjs';
import { testRace } from './demo/race.mjs';
import { testVision } from './demo/vision.mjs';
import { SITE, visitor } from './demo/visitor.mjs';

fs.rmSync(SITE, { recursive: true, force: true });
run(process.execPath, ['scripts/download-demo.mjs', SITE]);
await buildDemo(SITE);

const FAKE_DEVICES = ['--use-fake-device-for-media-stream', '--use-fake-ui-for-media-stream'];

for (const name of ['chromium', 'firefox']) {
  describe(name, { skip: lacks(name) || reasonToSkip(photoFile) }, () => {
    const flags = () => [...FAKE_DEVICES, ...fakeMicrophone(), '--enable-unsafe-webgpu', LOOPBACK_ONLY];
    let browser;
    before(async () => (browser = await launch(name, name === 'chromium' ? flags() : [])));
    after(() => browser.close());

    testVision(visitor(name, () => browser));
    for (const testSection of [testLanguage, testInspector, testRace]) {
      testSection(visitor(name, () => browser, { cancelsPhoto: true }));
    }
  });
}
