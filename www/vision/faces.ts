// Finds faces with MediaPipe's full-range detector.
import { pictureMap, type Model, type Output } from 'whippet-ml/lite';

/** The side of the detector's square input, in pixels. */
const DETECTOR_SIZE = 192;
/** It has an anchor in the middle of each cell of a grid. */
const GRID = 48;
/** A box's centre and size, then six points: the eyes, the nose, the mouth and the ears. */
const VALUES_PER_ANCHOR = 16;
const MIN_SCORE = 0.6;
/** Dozens of tiles give as many more chances to see a face in a pattern. */
const MIN_SCORE_IN_TILE = 0.7;
const SAME_FACE_OVERLAP = 0.4;
/** Of a tile's side. A face that is too large for it is found in the whole picture, or in a larger tile. */
const TILE_OVERLAP = 0.25;

interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  width: number;
  height: number;
}

/** In the picture's pixels. */
export interface Face extends Box {
  score: number;
  points: Point[];
}

/** The share of the smaller box that is inside the other. A face that a tile's edge has cut lies inside the whole one. */
function overlap(a: Box, b: Box): number {
  const width = Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x);
  const height = Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y);
  return (Math.max(width, 0) * Math.max(height, 0)) / Math.min(a.width * a.height, b.width * b.height);
}

/** Of those that are the same face, it keeps the first. */
function distinct(candidates: Face[]): Face[] {
  const faces: Face[] = [];
  for (const face of candidates) {
    if (faces.every((kept) => overlap(kept, face) < SAME_FACE_OVERLAP)) faces.push(face);
  }
  return faces;
}

function decode([offsets, logits]: Output[], map: ReturnType<typeof pictureMap>): Face[] {
  const faces: Face[] = [];
  logits!.data.forEach((logit, anchor) => {
    const score = 1 / (1 + Math.exp(-logit));
    if (score < MIN_SCORE) return;
    const value = (at: number) => offsets!.data[anchor * VALUES_PER_ANCHOR + at]! / DETECTOR_SIZE;
    const point = (at: number) => ({
      x: ((anchor % GRID) + 0.5) / GRID + value(at),
      y: (Math.floor(anchor / GRID) + 0.5) / GRID + value(at + 1),
    });
    const [{ x, y }, width, height] = [point(0), value(2), value(3)];
    const box = map.box({ x: x - width / 2, y: y - height / 2, width, height });
    faces.push({ ...box, score, points: [4, 6, 8, 10].map((at) => map.point(point(at))) });
  });
  return faces;
}

/** One run, which finds faces down to about a twentieth of the picture's longer side. */
export async function findFaces(detector: Model, image: ImageBitmap): Promise<Face[]> {
  const input = { image, fit: 'contain', range: [-1, 1] } as const;
  const candidates = decode(await detector.run([input]), pictureMap(detector.inputs[0]!, input));
  return distinct(candidates.toSorted((a, b) => b.score - a.score));
}

/** Where tiles of that side start, so that they cover `length` and overlap. */
function starts(length: number, side: number): number[] {
  const steps = Math.ceil((length - side) / (side * (1 - TILE_OVERLAP)));
  return Array.from({ length: steps + 1 }, (_, step) => Math.round((step * (length - side)) / (steps || 1)));
}

/** Tiles of a half of the picture's longer side, then of a quarter, while they have more pixels than the detector. */
export function tilesOf(picture: ImageBitmap): Box[] {
  const sides = [2, 4].map((parts) => Math.round(Math.max(picture.width, picture.height) / parts));
  return sides
    .filter((side) => side >= DETECTOR_SIZE)
    .flatMap((side) => {
      const [width, height] = [Math.min(side, picture.width), Math.min(side, picture.height)];
      return starts(picture.height, height).flatMap((y) =>
        starts(picture.width, width).map((x) => ({ x, y, width, height })),
      );
    });
}

/** Adds to `known` the faces that show when the detector looks closely at one tile. */
export async function addFacesIn(tile: Box, detector: Model, picture: ImageBitmap, known: Face[]): Promise<Face[]> {
  const image = await createImageBitmap(picture, tile.x, tile.y, tile.width, tile.height);
  const found = await findFaces(detector, image).finally(() => image.close());
  const isWhole = ({ x, y, width, height }: Box) =>
    x > 0 && y > 0 && x + width < tile.width && y + height < tile.height;
  const move = <Shape extends Point>(shape: Shape) => ({ ...shape, x: shape.x + tile.x, y: shape.y + tile.y });
  const sure = found.filter((face) => face.score >= MIN_SCORE_IN_TILE && isWhole(face));
  return distinct([...known, ...sure.map((face) => ({ ...move(face), points: face.points.map(move) }))]);
}
