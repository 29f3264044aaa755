// Where labels go on a picture, by the rules of placing.py: touching their box, inside the picture,
// and over neither another label nor a small object. Boxes are [x1, y1, x2, y2] in CSS pixels.

const LABEL_HEIGHT = 18, SMALL_OBJECT = 4 * LABEL_HEIGHT, MAX_LABELS = 200;

// The [left, top] of each box's label, or null where there is no room. The first choose first.
function placeLabels(boxes, widthOf, pictureWidth, pictureHeight) {
  const taken = boxes.filter(([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1) < SMALL_OBJECT ** 2);
  const overlap = (a, b) => Math.min(a[2], b[2]) - Math.max(a[0], b[0]) > 0.01
    && Math.min(a[3], b[3]) - Math.max(a[1], b[1]) > 0.01;
  const within = (value, max) => Math.max(0, Math.min(value, max));
  return boxes.map(([x1, y1, x2, y2], index) => {
    const width = index < MAX_LABELS ? widthOf(index) : Infinity, height = LABEL_HEIGHT;
    if (width > pictureWidth || height > pictureHeight) return null;
    const spots = [
      ...[y1 - height, y1, y2, y2 - height].flatMap((y) => [[x1, y], [x2 - width, y]]),
      ...[y1, y2 - height].flatMap((y) => [[x2, y], [x1 - width, y]]),
    ];
    for (const [x, y] of spots) {
      const left = within(x, pictureWidth - width), top = within(y, pictureHeight - height);
      const place = [left, top, left + width, top + height];
      if (taken.some((other) => overlap(place, other))) continue;
      taken.push(place);
      return [left, top];
    }
    return null;
  });
}
