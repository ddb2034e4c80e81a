// Which source files import which, in Rust and in TypeScript. A source is `{ file, text }`, without comments.
import path from 'node:path';

const USE = /(\bpub(?:\([\w: ]+\))? )?\buse ([^;]+);/g;

/** The paths of a `use`, each as a list of names: `a::{b, c::d}` gives `a::b` and `a::c::d`. */
function usePaths(tree) {
  const paths = [];
  const prefixes = [[]];
  let names = [];
  for (const token of `${tree.replace(/ as \w+/g, '')},`.match(/\w+|[{},*]/g)) {
    if (token === '{') prefixes.push([...prefixes.at(-1), ...names]);
    else if (token !== ',' && token !== '}') {
      names.push(token);
      continue;
    } else if (names.length > 0) paths.push([...prefixes.at(-1), ...names]);
    if (token === '}') prefixes.pop();
    names = [];
  }
  return paths;
}

const moduleOf = (file) => file.replace(/(\/mod)?\.rs$/, '');

/** For each file, those that define what it names. A re-export is followed, and is no import of its own. */
export function rustImportGraph(sources) {
  const modules = new Map(sources.map((source) => [moduleOf(source.file), source]));
  const uses = (text, isPublic) =>
    [...text.matchAll(USE)].filter(([, pub]) => Boolean(pub) === isPublic).flatMap(([, , tree]) => usePaths(tree));

  /** The module in which a path ends, or nothing if it starts outside the crate. */
  function resolve(module, [name, ...rest], isStart = true) {
    if (name === undefined) return module;
    if (name === 'self') return resolve(module, rest, false);
    if (name === 'crate') return resolve('', rest, false);
    if (name === 'super') return resolve(module.split('/').slice(0, -1).join('/'), rest, false);
    const child = path.posix.join(module, name);
    if (modules.has(child)) return resolve(child, rest, false);
    if (isStart) return undefined;
    const reexport = uses(modules.get(module)?.text ?? '', true).find((names) => names.at(-1) === name);
    return reexport ? resolve(module, [...reexport, ...rest]) : module;
  }

  return new Map(
    sources.map(({ file, text }) => {
      const inline = text.replace(USE, '').match(/(?<![\w:])\w+(::\w+)+/g) ?? [];
      const paths = [...uses(text, false), ...inline.map((names) => names.split('::'))];
      const files = paths.map((names) => modules.get(resolve(moduleOf(file), names))?.file);
      return [file, new Set(files.filter((other) => other && other !== file))];
    }),
  );
}

export const specifiersOf = (text) =>
  [...text.matchAll(/(?:\bfrom |\bimport\(?\s*)'([^']+)'/g)].map(([, specifier]) => specifier);

/** Imports of types count too. */
export function typeScriptImportGraph(sources) {
  const locate = (file, specifier) => path.posix.join(path.posix.dirname(file), specifier).replace(/\.js$/, '.ts');
  return new Map(
    sources.map(({ file, text }) => {
      const relative = specifiersOf(text).filter((specifier) => specifier.startsWith('.'));
      return [file, new Set(relative.map((specifier) => locate(file, specifier)))];
    }),
  );
}

/** At least one circle for each group of files that import each other, as text. */
export function circles(graph) {
  const found = [];
  const done = new Set();
  function visit(file, trail) {
    if (trail.includes(file)) return void found.push([...trail.slice(trail.indexOf(file)), file].join(' -> '));
    if (done.has(file)) return;
    for (const next of graph.get(file) ?? []) visit(next, [...trail, file]);
    done.add(file);
  }
  for (const file of graph.keys()) visit(file, []);
  return found;
}
