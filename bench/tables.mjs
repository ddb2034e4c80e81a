// Results as Markdown tables, which read well in a terminal too.
import { geometricMean } from './compare.mjs';

/** The first row is the heading. The first column is text, and the others are aligned to the right. */
export function table(rows) {
  const widths = rows[0].map((_, column) => Math.max(3, ...rows.map((row) => String(row[column] ?? '').length)));
  const pad = (cell = '', column) => String(cell)[column ? 'padStart' : 'padEnd'](widths[column]);
  const rule = widths.map((width, column) => '-'.repeat(width - 1) + (column ? ':' : '-'));
  const lines = [rows[0], rule, ...rows.slice(1)].map((row) => widths.map((_, column) => pad(row[column], column)));
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

const figure = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
const mebibytes = ({ memoryBytes }) => (memoryBytes / 2 ** 20).toFixed(1);
const both = ({ ours, peer }, cell) => `${cell(ours)} / ${cell(peer)}`;
const shareOfLimit = ({ share, limitGops }) => (share ? `${(100 * share).toFixed(0)}% of ${limitGops.toFixed(0)}` : '');
const difference = ({ distance, agrees }) =>
  (distance?.toExponential(0) ?? '') + (agrees === false ? ' DISAGREES' : '');

export const finished = (results) => results.filter((result) => result.ratio);

export const meanRatio = (results) => geometricMean(finished(results).map(({ ratio }) => ratio));

/** How many times as long the peer takes to give its first result. */
export const meanColdRatio = (results) =>
  geometricMean(finished(results).map(({ ours, peer }) => peer.coldMs / ours.coldMs));

function raceTable({ peer, results }) {
  const rows = finished(results).map((result) => [
    result.name,
    figure(result.ours.ms),
    figure(result.peer.ms),
    result.ratio.toFixed(2),
    shareOfLimit(result),
    both(result, ({ coldMs }) => coldMs.toFixed(0)),
    both(result, mebibytes),
    both(result, ({ threads }) => threads),
    difference(result),
  ]);
  const times = ['Model', 'Whippet, ms', `${peer}, ms`, 'Ratio', 'Limit, GOP/s'];
  return table([
    [...times, 'First result, ms', 'Memory, MiB', 'Threads', 'Difference'],
    ...rows,
    ['Geometric mean', '', '', meanRatio(results).toFixed(2), '', meanColdRatio(results).toFixed(2)],
  ]);
}

/** Its rows have different peers, so it has no mean. */
function languageTable({ peer, results }) {
  const rows = finished(results).map((result) => [
    result.name,
    result.peerName ?? peer,
    both(result, ({ ms }) => figure(ms)),
    result.countsTokens ? both(result, ({ ms }) => figure(1000 / ms)) : '',
    result.ratio.toFixed(2),
    shareOfLimit(result),
    both(result, ({ coldMs }) => coldMs.toFixed(0)),
    mebibytes(result.ours),
    both(result, ({ threads }) => threads),
    difference(result),
  ]);
  const times = ['Work', 'Peer', 'ms', 'Tokens a second', 'Ratio', 'Limit, GOP/s'];
  return table([[...times, 'First result, ms', 'Memory, MiB', 'Threads', 'Difference'], ...rows]);
}

function operationsTable({ peer, results }) {
  const rows = finished(results).map((result) => [
    result.name + (result.agrees ? '' : ' DISAGREES'),
    figure(1000 * result.ours.ms),
    figure(1000 * result.peer.ms),
    result.ratio.toFixed(2),
  ]);
  const heading = ['Operation', 'Whippet, µs', `${peer}, µs`, 'Ratio'];
  return table([heading, ...rows, ['Geometric mean', '', '', meanRatio(results).toFixed(2)]]);
}

function batchTable({ results }, { batch }) {
  const rows = finished(results).map(({ name, ratio, ours, peer }) => [
    name,
    figure(ours.ms),
    figure(peer.ms),
    ratio.toFixed(1),
    mebibytes(ours),
    mebibytes(peer),
  ]);
  return table([
    ['Model', 'Batch 1, ms', `Batch ${batch}, ms`, 'Ratio', 'Batch 1, MiB', `Batch ${batch}, MiB`],
    ...rows,
  ]);
}

/** A set's table, and a line for each model that has no row in it. */
export function setTable(set, options) {
  const draw = { operations: operationsTable, batch: batchTable, language: languageTable }[set.name] ?? raceTable;
  const notes = set.results.flatMap(({ name, skipped, failed }) =>
    skipped || failed ? `${name} ${skipped ? 'was skipped' : 'FAILED'}: ${skipped ?? failed}` : [],
  );
  return [...(finished(set.results).length ? [draw(set, options)] : []), ...notes].join('\n\n');
}

export function conditions({ cpu, version, options: { threads, plain, device } }) {
  const where = device === 'cpu' ? `${threads} thread${threads > 1 ? 's' : ''}` : 'WebGPU';
  return `${version}, ${where}${plain ? ', Whippet on plain SIMD' : ''}, ${cpu}`;
}
