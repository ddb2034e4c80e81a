import { percent } from './format.js';

export const byId = <Kind extends Element = HTMLElement>(id: string): Kind => document.querySelector<Kind>(`#${id}`)!;

/** Strings become text nodes, so nothing from a visitor or a model is ever markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const created = Object.assign(document.createElement(tag), { className });
  created.append(...children);
  return created;
}

export interface Bar {
  label: string;
  value: number;
  muted?: boolean;
}

/** A bar of the value `full` fills its track. */
export function barChart(
  bars: Bar[],
  format: (value: number) => string,
  full = Math.max(...bars.map(({ value }) => value)) || 1,
): HTMLElement {
  const rows = bars.map(({ label, value, muted }) => {
    const fill = element('span', muted ? 'fill muted' : 'fill');
    fill.style.width = percent(Math.max(value, 0) / full);
    const cells = [element('span', 'label', label), element('span', 'track', fill)];
    return element('li', '', ...cells, element('span', 'value', format(value)));
  });
  return element('ul', 'bars', ...rows);
}

/** Makes the button `<id>` open the file input `<id>-file`. */
export function onFilesChosen(id: string, take: (files: [File, ...File[]]) => unknown): void {
  const input = byId<HTMLInputElement>(`${id}-file`);
  byId(id).onclick = () => input.click();
  input.onchange = () => {
    const [first, ...rest] = input.files ?? [];
    if (first) take([first, ...rest]);
    input.value = '';
  };
}

export function onSubmit(id: string, submit: () => unknown): void {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
}
