// Draws a picture blurred behind and cut to its people in front, and marks its faces.
import { byId, element } from '../dom.js';
import type { Face } from './faces.js';

const MAX_SIDE = 1280;

const context = (id: string) => byId<HTMLCanvasElement>(id).getContext('2d')!;
const people = context('people');
/** A blur fades out at the picture's edges, where the original then shows through. */
const layers = [context('original'), context('background'), people];
const maskLayer = document.createElement('canvas');

const percent = (share: number) => `${100 * share}%`;

function markFace(face: Face): HTMLElement {
  const points = face.points.map(([x, y]) => {
    const point = element('i', '');
    Object.assign(point.style, { left: percent((x - face.x) / face.width), top: percent((y - face.y) / face.height) });
    return point;
  });
  return element('div', 'face', element('span', '', `Face ${Math.round(100 * face.score)}%`), ...points);
}

/** Without a mask, the picture is shown as it is. */
export function draw(picture: ImageBitmap, mask?: ImageData, faces: Face[] = []): void {
  const side = Math.max(picture.width, picture.height);
  const scale = Math.min(1, MAX_SIDE / side);
  const [width, height] = [Math.ceil(picture.width * scale), Math.ceil(picture.height * scale)];
  for (const layer of layers) {
    Object.assign(layer.canvas, { width, height });
    layer.drawImage(picture, 0, 0, width, height);
  }
  if (mask) {
    Object.assign(maskLayer, { width: mask.width, height: mask.height }).getContext('2d')!.putImageData(mask, 0, 0);
    people.globalCompositeOperation = 'destination-in';
    people.drawImage(maskLayer, 0, 0, width, height);
  }

  const [across, down] = [side / picture.width, side / picture.height];
  Object.assign(byId('picture').style, { width: percent(1 / across), height: percent(1 / down) });
  const marks = faces.map((face) => {
    const mark = markFace(face);
    Object.assign(mark.style, { left: percent(face.x * across), width: percent(face.width * across) });
    Object.assign(mark.style, { top: percent(face.y * down), height: percent(face.height * down) });
    return mark;
  });
  byId('faces').replaceChildren(...marks);
}
