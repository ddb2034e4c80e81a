// Ranks the visitor's lines by how near their meaning is to a query's.
import { Activity, Refusal, type Job } from '../activity.js';
import { barChart, byId, onSubmit } from '../dom.js';
import { counted, milliseconds } from '../format.js';
import { announce, LanguageModel } from './model.js';

const MAX_LINES = 2000;
const MAX_LINE_LENGTH = 2000;
const SHOWN = 5;

const activity = new Activity('search-activity');
const model = new LanguageModel('feature-extraction', 'minilm');

function readLines(): string[] {
  const text = byId<HTMLTextAreaElement>('lines').value;
  const lines = [...new Set(text.split('\n').map((line) => line.trim()))].filter(Boolean);
  if (lines.length === 0) throw new Refusal('there are no lines to search');
  if (lines.length > MAX_LINES) throw new Refusal(`there are ${lines.length} lines, and the most is ${MAX_LINES}`);
  if (lines.some((line) => line.length > MAX_LINE_LENGTH)) {
    throw new Refusal(`a line may have at most ${MAX_LINE_LENGTH} characters`);
  }
  return lines;
}

async function search(job: Job): Promise<string> {
  const [query, lines] = [byId<HTMLInputElement>('query').value, readLines()];
  const worker = await model.open(job);
  job.say(`Reading ${counted(lines.length, 'line')}…`);
  worker.onNews = (news) => 'share' in news && job.showProgress(news.share);
  const start = performance.now();
  const scores = await worker.call(job.signal, 'search', query, lines);
  const ms = performance.now() - start;
  const ranked = lines.map((label, index) => ({ label, value: scores[index]! })).toSorted((a, b) => b.value - a.value);
  const bars = ranked.slice(0, SHOWN).map((bar, rank) => ({ ...bar, muted: rank > 0 }));
  byId('matches').replaceChildren(barChart(bars, (score) => score.toFixed(2), 1));
  return `Searched ${counted(lines.length, 'line')} in ${milliseconds(ms)}. A score of 1 is the same meaning.`;
}

export function startSearch(): void {
  void announce('search-model', 'minilm');
  onSubmit('search-form', () => activity.isBusy || activity.run('The search failed', search));
}
