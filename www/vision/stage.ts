// Draws a picture blurred behind and cut to its people in front, and marks its faces.
import { drawMask, type Output } from 'whippet-ml/lite';
import { byId, element } from '../dom.js';
import { percent } from '../format.js';
import type { Face } from './faces.js';

/** Without a mask, the picture is shown as it is. */
export interface Scene {
  picture: ImageBitmap;
  mask?: Output;
  faces?: Face[];
}

/** As a share of the picture's longer side. It is three times the widest blur, even on a phone. */
const MARGIN = 0.25;

const context = (id: string) => byId<HTMLCanvasElement>(id).getContext('2d')!;
const [background, people] = [context('background'), context('people')];

function markFace(face: Face, picture: ImageBitmap): HTMLElement {
  const points = face.points.map(({ x, y }) => {
    const point = element('i', '');
    Object.assign(point.style, { left: percent((x - face.x) / face.width), top: percent((y - face.y) / face.height) });
    return point;
  });
  const mark = element('div', 'face', element('span', '', `${Math.round(100 * face.score)}%`), ...points);
  Object.assign(mark.style, { left: percent(face.x / picture.width), width: percent(face.width / picture.width) });
  Object.assign(mark.style, { top: percent(face.y / picture.height), height: percent(face.height / picture.height) });
  return mark;
}

export function markFaces({ picture, faces = [] }: Scene): void {
  byId('faces').replaceChildren(...faces.map((face) => markFace(face, picture)));
}

/** A blur fades out at the edges of its canvas, so those are kept out of sight, behind a margin of mirror images. */
function drawBackground(picture: ImageBitmap): void {
  const { width, height } = picture;
  const margin = Math.round(MARGIN * Math.max(width, height));
  const canvas = Object.assign(background.canvas, { width: width + 2 * margin, height: height + 2 * margin });
  Object.assign(canvas.style, { width: percent(canvas.width / width), height: percent(canvas.height / height) });
  // Along an axis, each copy's direction and the place of its origin: the picture, and its mirror images at both ends.
  const copies = (length: number) =>
    [
      [1, margin],
      [-1, margin],
      [-1, margin + 2 * length],
    ] as const;
  for (const [scaleX, x] of copies(width)) {
    for (const [scaleY, y] of copies(height)) {
      background.setTransform(scaleX, 0, 0, scaleY, x, y);
      background.drawImage(picture, 0, 0);
    }
  }
}

export function draw({ picture, mask, faces }: Scene): void {
  const { width, height } = picture;
  drawBackground(picture);
  Object.assign(people.canvas, { width, height });
  if (mask) {
    drawMask(people.canvas, mask);
    people.globalCompositeOperation = 'source-in';
  }
  people.drawImage(picture, 0, 0);

  const side = Math.max(width, height);
  Object.assign(byId('picture').style, { width: percent(width / side), height: percent(height / side) });
  markFaces({ picture, faces });
}
