// ONNX's own node cases, which its Python package makes. They are written to the cache once.
import fs from 'node:fs';
import path from 'node:path';
import { cached, pythonWithPip, root, run } from '../../scripts/toolchain.mjs';

const ONNX = 'onnx==1.24.0';

export const folder = cached(path.join('onnx-cases', ONNX), (draft) => {
  const python = pythonWithPip();
  const packages = path.join(draft, 'packages');
  run(python, ['-m', 'pip', 'install', '--quiet', '--target', packages, ONNX]);
  run(python, [path.join(root, 'scripts/write-onnx-cases.py'), draft], {
    env: { ...process.env, PYTHONPATH: packages },
  });
  fs.rmSync(packages, { recursive: true });
});

/** Each has a `name`, its `inputs` and `outputs`, and its tolerances. The folder has NAME.onnx and NAME.bin. */
export const nodeCases = JSON.parse(fs.readFileSync(path.join(folder, 'index.json'), 'utf8'));
