// Turns the outputs of MediaPipe's short-range face detector into faces.

export const DETECTOR_SIZE = 128;
const MIN_SCORE = 0.5;
const SAME_FACE_OVERLAP = 0.3;
/** A box's centre and size, then six points: the eyes, the nose, the mouth and the ears. */
const VALUES_PER_ANCHOR = 16;

/** In units of the detector's square input. */
export interface Face {
  score: number;
  x: number;
  y: number;
  width: number;
  height: number;
  points: [x: number, y: number][];
}

const grid = (cells: number, anchorsPerCell: number) =>
  Array.from({ length: cells * cells * anchorsPerCell }, (_, index) => {
    const cell = Math.floor(index / anchorsPerCell);
    return [((cell % cells) + 0.5) / cells, (Math.floor(cell / cells) + 0.5) / cells] as const;
  });

const ANCHORS = [...grid(16, 2), ...grid(8, 6)];

function overlap(a: Face, b: Face): number {
  const width = Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x);
  const height = Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y);
  const shared = Math.max(width, 0) * Math.max(height, 0);
  return shared / (a.width * a.height + b.width * b.height - shared);
}

export function decodeFaces(offsets: Float32Array, logits: Float32Array): Face[] {
  const candidates = ANCHORS.flatMap(([anchorX, anchorY], anchor): Face[] => {
    const score = 1 / (1 + Math.exp(-logits[anchor]!));
    if (score < MIN_SCORE) return [];
    const value = (at: number) => offsets[anchor * VALUES_PER_ANCHOR + at]! / DETECTOR_SIZE;
    const point = (at: number): [number, number] => [anchorX + value(at), anchorY + value(at + 1)];
    const [[x, y], width, height] = [point(0), value(2), value(3)];
    return [{ score, x: x - width / 2, y: y - height / 2, width, height, points: [4, 6, 8, 10].map(point) }];
  });
  const faces: Face[] = [];
  for (const face of candidates.toSorted((a, b) => b.score - a.score)) {
    if (faces.every((kept) => overlap(kept, face) < SAME_FACE_OVERLAP)) faces.push(face);
  }
  return faces;
}
