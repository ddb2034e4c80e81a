export const byId = <Kind extends Element = HTMLElement>(id: string): Kind => document.querySelector<Kind>(`#${id}`)!;

/** Strings become text nodes, so a name from a visitor's model is never markup. */
export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const created = Object.assign(document.createElement(tag), { className });
  created.append(...children);
  return created;
}

export const milliseconds = (ms: number): string => `${ms.toFixed(ms >= 100 ? 0 : ms >= 1 ? 1 : 2)} ms`;

export interface Bar {
  label: string;
  ms: number;
  muted?: boolean;
}

export function barChart(bars: Bar[]): HTMLElement {
  const longest = Math.max(...bars.map(({ ms }) => ms)) || 1;
  const rows = bars.map(({ label, ms, muted }) => {
    const fill = element('span', muted ? 'fill muted' : 'fill');
    fill.style.width = `${(100 * ms) / longest}%`;
    const cells = [element('span', 'label', label), element('span', 'track', fill)];
    return element('li', '', ...cells, element('span', 'value', milliseconds(ms)));
  });
  return element('ul', 'bars', ...rows);
}

/** Shows a line of status, as a problem if `failed`. */
export function say(where: HTMLElement, text: string, failed = false): void {
  where.textContent = text;
  where.classList.toggle('problem', failed);
}

/** Makes the button `<id>` open the file input `<id>-file`. */
export function onFileChosen(id: string, take: (file: File) => unknown): void {
  const input = byId<HTMLInputElement>(`${id}-file`);
  byId(id).onclick = () => input.click();
  input.onchange = () => {
    if (input.files?.[0]) take(input.files[0]);
    input.value = '';
  };
}
