// The network's outputs, and where each candidate came from.

function floats(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Float32Array(bytes.buffer);
}

const range = (count) => Array.from({ length: count }, (_, index) => index);
const bestOf = (items, value) => items.reduce((a, b) => (value(b) > value(a) ? b : a));

const [inputBoxes, imageBoxes, comparedBoxes, scores] =
  [DATA.inputBoxes, DATA.imageBoxes, DATA.comparedBoxes, DATA.scores].map(floats);
const objectness = DATA.objectness && floats(DATA.objectness);
const [inputWidth, inputHeight] = DATA.transform.input;
const classIds = range(DATA.classes.length);
const candidates = range(inputBoxes.length / 4);

const inputBox = (k) => inputBoxes.subarray(4 * k, 4 * k + 4);
const imageBox = (k) => imageBoxes.subarray(4 * k, 4 * k + 4);
const comparedBox = (k) => comparedBoxes.subarray(4 * k, 4 * k + 4);
const scoreOf = (k, classId) => scores[k * classIds.length + classId];
const bestClass = candidates.map((k) => bestOf(classIds, (classId) => scoreOf(k, classId)));
const bestScore = (k) => scoreOf(k, bestClass[k]);
const centreOf = ([x1, y1, x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
const sizeOf = ([x1, y1, x2, y2]) => [x2 - x1, y2 - y1];

// Candidates run head by head, then by row, column and box.
const heads = [];
for (const given of DATA.heads) {
  const [rows, columns, depth] = given.shape, first = heads.at(-1)?.end ?? 0;
  const end = first + rows * columns * given.boxes;
  heads.push({ ...given, rows, columns, depth, first, end, raw: floats(given.raw) });
}

// A cell is { head, row, column }.
const cellAt = (head, n) => ({ head, row: Math.floor(n / head.columns), column: n % head.columns });
const numberOf = ({ head, row, column }) => row * head.columns + column;
const cellsOf = (head) => range(head.rows * head.columns).map((n) => cellAt(head, n));

function ownerOf(k) {
  const head = heads.find((each) => k < each.end);
  return cellAt(head, Math.floor((k - head.first) / head.boxes));
}

function candidatesOf(cell) {
  return range(cell.head.boxes).map((box) => cell.head.first + numberOf(cell) * cell.head.boxes + box);
}

function cellBox({ head, row, column }) {
  const width = inputWidth / head.columns, height = inputHeight / head.rows;
  return [column * width, row * height, (column + 1) * width, (row + 1) * height];
}

// A cell's vector in its parts, each a title and [name, value, class id or undefined] entries.
function vectorOf(cell) {
  const { head } = cell;
  let at = numberOf(cell) * head.depth;
  const fields = () => head.fields.map((name) => [name, head.raw[at++]]);
  const classes = () => classIds.map((id) => [DATA.classes[id], head.raw[at++], id]);
  const parts = range(head.boxes).map((box) => ({
    title: head.boxes > 1 ? `Box ${box + 1}` : "",
    entries: head.shared_classes ? fields() : [...fields(), ...classes()],
  }));
  return head.shared_classes ? [...parts, { title: "Classes", entries: classes() }] : parts;
}
