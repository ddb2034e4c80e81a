// The package as a user gets it: packed from dist/, and installed in a project outside the checkout.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { root } from '../../scripts/toolchain.mjs';

const temporaryFolder = () => fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'whippet-')));

/** An empty folder, which lasts until exit. */
export function temporaryProject() {
  const project = temporaryFolder();
  process.once('exit', () => fs.rmSync(project, { recursive: true, force: true }));
  return project;
}

/** The path of the tarball of `whippet-ml` or `whippet-ort`. It is packed once for each build. */
export function tarball(name = 'whippet-ml') {
  const file = path.join(root, 'build', `${name}.tgz`);
  const source = name === 'whippet-ml' ? root : path.join(root, name);
  const changed = (...parts) => fs.statSync(path.resolve(source, ...parts), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changed(file) > Math.max(changed(root, 'dist', 'index.js'), changed('package.json'))) return file;
  // Some versions of npm run `prepare` in spite of --ignore-scripts, so a copy without scripts is packed.
  const copy = temporaryFolder();
  const { scripts: _, ...manifest } = JSON.parse(fs.readFileSync(path.join(source, 'package.json'), 'utf8'));
  fs.writeFileSync(path.join(copy, 'package.json'), JSON.stringify(manifest, null, 2));
  for (const entry of [...manifest.files, 'LICENSE', 'README.md']) {
    fs.cpSync(path.join(source, entry), path.join(copy, entry), { recursive: true });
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
 * `copies` are packages that must resolve their own imports in the project. `whippet-ort` is installed under each of
 * `ortNames`. Gives the project's folder, which lasts until exit.
 */
export function installPackage({
  name = 'whippet-ml',
  packages = ['@tensorflow/tfjs-core'],
  copies = [],
  ortNames = [],
  files = {},
} = {}) {
  const project = temporaryProject();
  const place = (...parts) => {
    const file = path.join(project, ...parts);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    return file;
  };
  const installed = (dependency) => fs.realpathSync(path.join(root, 'node_modules', dependency));
  const unpack = (archive, as) => {
    execFileSync('tar', ['-xzf', archive, '-C', project]);
    fs.renameSync(path.join(project, 'package'), place('node_modules', as));
  };
  unpack(tarball(), name);
  for (const as of ortNames) unpack(tarball('whippet-ort'), as);
  for (const dependency of packages) fs.symlinkSync(installed(dependency), place('node_modules', dependency));
  for (const copy of copies) fs.cpSync(installed(copy), place('node_modules', copy), { recursive: true });
  for (const [file, text] of Object.entries({ 'package.json': '{ "type": "module" }', ...files })) {
    fs.writeFileSync(place(file), text);
  }
  return project;
}
