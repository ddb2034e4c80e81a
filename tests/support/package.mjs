// The package as a user gets it: packed from dist/, and installed in a project outside the checkout.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { root } from '../../scripts/toolchain.mjs';

const temporaryFolder = () => fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'whippet-')));

/** The path of the tarball. It is packed once for each build. */
export function tarball() {
  const file = path.join(root, 'build', 'whippet-ml.tgz');
  const changed = (...parts) => fs.statSync(path.resolve(root, ...parts), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changed(file) > Math.max(changed('dist', 'index.js'), changed('package.json'))) return file;
  // Some versions of npm run `prepare` in spite of --ignore-scripts, so a copy without scripts is packed.
  const copy = temporaryFolder();
  const { scripts: _, ...manifest } = JSON.parse(fs.readFileSync(path.join(root, 'package.json'), 'utf8'));
  fs.writeFileSync(path.join(copy, 'package.json'), JSON.stringify(manifest, null, 2));
  for (const entry of [...manifest.files, 'LICENSE', 'README.md']) {
    fs.cpSync(path.join(root, entry), path.join(copy, entry), { recursive: true });
  }
  const packed = execFileSync('npm', ['pack', '--silent'], { cwd: copy, encoding: 'utf8' }).trim();
  // Test files run side by side, and must never see half of it.
  fs.copyFileSync(path.join(copy, packed), `${file}.${process.pid}`);
  fs.renameSync(`${file}.${process.pid}`, file);
  fs.rmSync(copy, { recursive: true });
  return file;
}

/**
 * Makes a project with the package in `node_modules/<name>`, links to the checkout's `packages`, and `files` (text by path).
 * `copies` are packages that must resolve their own imports in the project. Gives the project's folder, which lasts until exit.
 */
export function installPackage({
  name = 'whippet-ml',
  packages = ['@tensorflow/tfjs-core'],
  copies = [],
  files = {},
} = {}) {
  const project = temporaryFolder();
  process.once('exit', () => fs.rmSync(project, { recursive: true, force: true }));
  const place = (...parts) => {
    const file = path.join(project, ...parts);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    return file;
  };
  const installed = (dependency) => fs.realpathSync(path.join(root, 'node_modules', dependency));
  execFileSync('tar', ['-xzf', tarball(), '-C', project]);
  fs.renameSync(path.join(project, 'package'), place('node_modules', name));
  for (const dependency of packages) fs.symlinkSync(installed(dependency), place('node_modules', dependency));
  for (const copy of copies) fs.cpSync(installed(copy), place('node_modules', copy), { recursive: true });
  for (const [file, text] of Object.entries({ 'package.json': '{ "type": "module" }', ...files })) {
    fs.writeFileSync(place(file), text);
  }
  return project;
}
