// A conversation with a small language model: the site's, or one from the visitor's disk.
import { Activity, type Job } from '../activity.js';
import { byId, element, onFilesChosen, onSubmit } from '../dom.js';
import { counted, seconds } from '../format.js';
import { flatten } from './folder.js';
import type { Message } from './library.js';
import { announce, LanguageModel } from './model.js';

/** The model reads the chat anew for each reply, so it is given only the latest exchanges that fit in this. */
const MAX_CHARACTERS = 3000;

const activity = new Activity('chat-activity');
const [log, speed] = [byId('messages'), byId('chat-speed')];
const field = byId<HTMLInputElement>('message');
let model = new LanguageModel('text-generation', 'smollm2');
/** Questions and their answers, in turn. */
let history: Message[] = [];

function latest(chat: Message[]): Message[] {
  const length = chat.reduce((sum, { content }) => sum + content.length, 0);
  return length > MAX_CHARACTERS && chat.length > 1 ? latest(chat.slice(2)) : chat;
}

function showSpeed(tokensPerSecond?: number): void {
  speed.textContent = tokensPerSecond ? `${tokensPerSecond.toFixed(1)} tokens a second` : '';
}

/** The question stays in its field until there is a model to answer it. */
async function ask(content: string, job: Job): Promise<string> {
  const worker = await model.open(job);
  if (field.value.trim() === content) field.value = '';
  const question: Message = { role: 'user', content };
  const answer = element('li', 'assistant');
  log.append(element('li', 'user', content), answer);
  log.scrollTop = log.scrollHeight;
  worker.onNews = (news) => {
    if (!('words' in news)) return;
    answer.append(news.words);
    log.scrollTop = log.scrollHeight;
    showSpeed(news.tokensPerSecond);
  };
  job.say('Writing…');
  try {
    const { tokens, firstMs, tokensPerSecond } = await worker.call(job.signal, 'reply', latest([...history, question]));
    showSpeed(tokensPerSecond);
    return `Wrote ${counted(tokens, 'token')}, the first after ${seconds(firstMs)}.`;
  } finally {
    // A reply that was cancelled counts as far as it got, unless the chat was cleared meanwhile.
    if (!answer.textContent) answer.remove();
    else if (answer.isConnected)
      history = latest([...history, question, { role: 'assistant', content: answer.textContent }]);
  }
}

function clear(): void {
  history = [];
  log.replaceChildren();
  showSpeed();
}

/** The model in use stays until the new one has loaded. */
function chooseFolder(files: [File, ...File[]]): void {
  const name = files[0].webkitRelativePath.split('/')[0]!;
  void activity.run(`${name} cannot be used`, async (job) => {
    const chosen = new LanguageModel('text-generation', flatten(files));
    await chosen.open(job);
    model.close();
    model = chosen;
    clear();
    byId('chat-name').textContent = name;
    return `${name} is ready. Its files are not uploaded.`;
  });
}

export function startChat(): void {
  void announce('chat-model', 'smollm2').then((isAbsent) => {
    if (!isAbsent) return;
    byId('chat-name').textContent = 'No model yet';
    byId('choose-folder').classList.add('primary');
    log.dataset.empty = "Choose a model's folder, then ask it something.";
  });
  onFilesChosen('choose-folder', chooseFolder);
  byId('clear-chat').onclick = () => {
    activity.stop();
    activity.say('');
    clear();
  };
  onSubmit('chat-form', () => {
    const content = field.value.trim();
    if (content && !activity.isBusy) void activity.run('There is no reply', (job) => ask(content, job));
  });
}
