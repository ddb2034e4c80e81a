// Runs the manual's examples on the packed package. A comment after `console.log` is what that line must print.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { ocrDetectorFile, sileroFile } from '../../scripts/onnx-models.mjs';
import { pythonWithPip, reasonToSkip, root } from '../../scripts/toolchain.mjs';
import { MODEL } from '../support/app.mjs';
import { installPackage } from '../support/package.mjs';

const PAGES = ['README.md', 'docs/core.md', 'docs/migrating.md', 'docs/onnx.md', 'docs/tfjs.md'];

const lacksPip = reasonToSkip(pythonWithPip);
const models = {
  'face_detection.tflite': MODEL,
  ...(!lacksPip && { 'text_detector.onnx': ocrDetectorFile(), 'silero_vad.onnx': sileroFile() }),
};
const modelFiles = Object.fromEntries(Object.entries(models).map(([name, file]) => [name, fs.readFileSync(file)]));
const project = installPackage({ files: modelFiles });
const read = (page) => fs.readFileSync(path.join(root, page), 'utf8');
const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, capture]) => capture);

for (const page of PAGES) {
  test(`the examples in ${page} print what they say`, { skip: read(page).includes(".onnx'") && lacksPip }, () => {
    const examples = captures(read(page), /^```js\n(import .*?)^```/gms);
    assert.ok(examples.length > 0);
    for (const input of examples) {
      const printed = execFileSync(process.execPath, ['--input-type=module'], {
        cwd: project,
        input,
        encoding: 'utf8',
      });
      assert.deepEqual(printed.trimEnd().split('\n'), captures(input, /^console\.log\(.*\); \/\/ (.*)$/gm), input);
    }
  });
}

/** What the examples that are not whole programs take for granted. */
const GIVEN = `declare const model: import('whippet-ml/lite').Model;
  declare const loadModel: typeof import('whippet-ml/lite').loadModel;
  declare const pixels: Float32Array, sound: Float32Array, ids: Int32Array, mask: Int32Array;
  declare const core: Awaited<ReturnType<typeof import('whippet-ml/core').createCore>>;
  declare const image: number, filter: number, bias: number, result: number;
  declare const video: HTMLVideoElement, canvas: HTMLCanvasElement;
  declare class AudioWorkletProcessor {}
  declare function registerProcessor(name: string, processor: unknown): void;`;

test("the manual's examples compile in strict TypeScript", () => {
  const examples = [...PAGES, 'docs/lite.md', 'docs/images.md'].flatMap((page) =>
    captures(read(page), /^```(?:js|ts)\n(.*?)^```/gms),
  );
  const files = Object.fromEntries([['given.d.ts', GIVEN], ...examples.map((text, at) => [`example-${at}.mts`, text])]);
  for (const [file, text] of Object.entries(files)) fs.writeFileSync(path.join(project, file), text);
  const options = ['--strict', '--noEmit', '--skipLibCheck', '--target', 'es2022', '--module', 'node16'];
  const tsc = path.join(root, 'node_modules', '.bin', 'tsc');
  const { stdout, status } = spawnSync(tsc, [...options, ...Object.keys(files)], { cwd: project, encoding: 'utf8' });
  assert.deepEqual({ stdout, status }, { stdout: '', status: 0 });
});

test("the manual's links lead to its files and headings", () => {
  const anchor = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const docs = fs.readdirSync(path.join(root, 'docs')).filter((file) => file.endsWith('.md'));
  const broken = ['README.md', ...docs.map((file) => `docs/${file}`)].flatMap((page) => {
    const links = captures(read(page).replace(/^```.*?^```/gms, ''), /\]\((?!https:)([^)]+)\)/g);
    const leadsNowhere = (link) => {
      const [file, heading] = link.split('#');
      const target = file ? path.join(path.dirname(page), file) : page;
      if (!fs.existsSync(path.join(root, target))) return true;
      return (
        heading &&
        !captures(read(target), /^#+ (.*)$/gm)
          .map(anchor)
          .includes(heading)
      );
    };
    return links.filter(leadsNowhere).map((link) => `${page}: ${link}`);
  });
  assert.deepEqual(broken, []);
});
