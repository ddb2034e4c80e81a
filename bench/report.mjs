// Takes results of `npm run bench -- --json`. Prints the first in full, and sets the ratios of all side by side.
//
//   node bench/report.mjs <results.json>... [--chart=<file.svg>]
import fs from 'node:fs';
import { parseArgs } from 'node:util';
import { conditions, finished, meanColdRatio, meanRatio, setTable, table } from './tables.mjs';

const [WIDTH, LABELS, BAR, MARGIN] = [760, 230, 13, 16];
const COLOURS = ['#0f766e', '#d97706', '#6366f1', '#db2777', '#0284c7'];
const TITLES = {
  tfjs: 'TF.js models',
  float: 'Float .tflite models',
  quantized: 'Quantized .tflite models',
  onnx: 'ONNX models',
  pruned: 'Pruned .tflite models',
};

const escape = (words) => words.replace(/[&<]/g, (character) => `&#${character.charCodeAt(0)};`);
const text = (x, y, words, style = '') => `<text x="${x}" y="${y}" ${style}>${escape(words)}</text>`;
const bar = (x, y, width, series) =>
  `<rect x="${x}" y="${y}" width="${width}" height="${BAR - 2}" rx="2" fill="${COLOURS[series % COLOURS.length]}"/>`;

const resultsOf = (report, set) => finished(report.sets.find(({ name }) => name === set)?.results ?? []);
const mainSets = ([first]) => first.sets.filter(({ name }) => name in TITLES);

/** A set's rows, each a label and a ratio for each report. The last is their mean. */
function ratioRows(reports, set) {
  const series = reports.map((report) => resultsOf(report, set));
  const ratiosOf = (name) => series.map((all) => all.find((result) => result.name === name)?.ratio);
  const means = series.map((results) => (results.length ? meanRatio(results) : undefined));
  return [...series[0].map(({ name }) => [name, ratiosOf(name)]), ['Geometric mean', means]];
}

const coldCell = (results) => (results.length ? meanColdRatio(results).toFixed(2) : '');

function ratioTable(reports) {
  const rows = mainSets(reports).flatMap(({ name }) => [
    [`**${TITLES[name]}**`],
    ...ratioRows(reports, name).map(([label, ratios]) => [label, ...ratios.map((ratio) => ratio?.toFixed(2))]),
    ['First result', ...reports.map((report) => coldCell(resultsOf(report, name)))],
  ]);
  return table([['Model', ...reports.map(conditions)], ...rows]);
}

/** A group of bars for each model, with one bar for each report. */
function chart(reports) {
  const sets = mainSets(reports);
  const ratios = reports.flatMap((report) => sets.flatMap(({ name }) => resultsOf(report, name).map((r) => r.ratio)));
  const xOf = (ratio) => Math.round(LABELS + (ratio * (WIDTH - LABELS - 60)) / Math.max(1, ...ratios));
  const parts = [];
  let y = MARGIN;
  for (const [series, report] of reports.entries()) {
    parts.push(bar(MARGIN, y, BAR - 2, series), text(MARGIN + 18, y + 10, conditions(report)));
    y += 18;
  }
  function row(label, values, style = '') {
    parts.push(text(LABELS - 8, y + (BAR * values.length) / 2 + 3, label, `text-anchor="end" ${style}`));
    for (const [series, ratio] of values.entries()) {
      if (ratio) parts.push(bar(LABELS, y, xOf(ratio) - LABELS, series));
      if (ratio) parts.push(text(xOf(ratio) + 5, y + 10, `${ratio.toFixed(1)}×`, style));
      y += BAR;
    }
    y += 6;
  }
  for (const { name: set, peer } of sets) {
    parts.push(text(MARGIN, y + 26, `${TITLES[set]}: times as fast as ${peer}`, 'font-size="14" font-weight="600"'));
    const top = (y += 38);
    const rows = ratioRows(reports, set);
    for (const own of rows) row(...own, own === rows.at(-1) ? 'font-weight="600"' : '');
    parts.push(`<path d="M${xOf(1)} ${top - 4}V${y - 2}" stroke="#1f2937" stroke-dasharray="3 3"/>`);
  }
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y + MARGIN}" font-family="system-ui, sans-serif" font-size="12" fill="#1f2937">
<title>Whippet's speed as a multiple of its peers'; the dashed line marks equal speed</title>
<rect width="100%" height="100%" rx="8" fill="#fff"/>
${parts.join('\n')}
</svg>\n`;
}

const { values, positionals } = parseArgs({ allowPositionals: true, options: { chart: { type: 'string' } } });
const reports = positionals.map((file) => JSON.parse(fs.readFileSync(file, 'utf8')));
for (const set of reports[0].sets) console.log(`${setTable(set, reports[0].options)}\n`);
if (reports.length > 1) console.log(ratioTable(reports));
if (values.chart) fs.writeFileSync(values.chart, chart(reports));
