// Drawing over the picture. Positions are in input pixels; the picture keeps its own shape.

const photo = new Image();
photo.src = DATA.picture;
await photo.decode();

const WHITE = [255, 255, 255], BLACK = [0, 0, 0];
const css = (colour, alpha = 1) => `rgb(${colour.join(" ")} / ${alpha})`;

class Picture {
  labels = [];

  // Clears `canvas` to the picture, darkened by `shade` from 0 to 1.
  constructor(canvas, shade) {
    const { image, resized, offset } = DATA.placement;
    const shape = (inputWidth * image[0] / resized[0]) / (inputHeight * image[1] / resized[1]);
    const aspect = Math.min(Math.max(shape, 0.4), 3); // a strip stays usable
    canvas.style.maxWidth = `${38 * aspect}rem`;
    canvas.style.aspectRatio = aspect;
    this.width = canvas.clientWidth;
    this.height = this.width / aspect;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = "600 13px system-ui, sans-serif";
    const whole = [0, 0, inputWidth, inputHeight];
    this.fill(whole, [DATA.fill, DATA.fill, DATA.fill]);
    this.pen.drawImage(photo, ...this.point(offset), ...this.point(resized));
    this.fill(whole, BLACK, shade);
  }

  point([x, y]) {
    return [x * this.width / inputWidth, y * this.height / inputHeight];
  }

  rectangle(box) {
    return [...this.point(box), ...this.point(sizeOf(box))];
  }

  fill(box, colour, alpha = 1) {
    this.pen.fillStyle = css(colour, alpha);
    this.pen.fillRect(...this.rectangle(box));
  }

  ink(colour, { width = 2, alpha = 1, dashed = false } = {}) {
    this.pen.strokeStyle = css(colour, alpha);
    this.pen.lineWidth = width;
    this.pen.setLineDash(dashed ? [6, 4] : []);
  }

  outline(box, colour, style) {
    this.ink(colour, style);
    this.pen.strokeRect(...this.rectangle(box));
  }

  line(from, to, colour, style) {
    this.ink(colour, style);
    this.pen.beginPath();
    this.pen.moveTo(...this.point(from));
    this.pen.lineTo(...this.point(to));
    this.pen.stroke();
  }

  dot(centre, colour) {
    this.ink(BLACK, { width: 1.5 });
    this.pen.fillStyle = css(colour);
    this.pen.beginPath();
    this.pen.arc(...this.point(centre), 4, 0, 2 * Math.PI);
    this.pen.fill();
    this.pen.stroke();
  }

  // At the box's top-left corner, within the canvas, and moved down where another label is.
  label(box, text, colour) {
    const width = this.pen.measureText(text).width + 8, height = 18, [x, y] = this.point(box);
    const left = Math.max(0, Math.min(x - 1, this.width - width));
    const places = range(3).map((n) => Math.max(0, y - height) + n * height)
      .map((top) => [left, top, left + width, top + height]);
    const place = places.find((each) => !this.labels.some((other) => iouOf(each, other) > 0));
    if (!place) return; // in a crowd, the labels that came first stay legible
    this.labels.push(place);
    const top = place[1];
    this.pen.fillStyle = css(colour);
    this.pen.fillRect(left, top, width, height);
    this.pen.fillStyle = css(BLACK);
    this.pen.fillText(text, left + 4, top + 13.5);
  }

  // The lines of the cell's grid, and the cell itself.
  grid(cell, alpha) {
    const { rows, columns } = cell.head, style = { width: 1, alpha: columns > 30 ? alpha / 2 : alpha };
    for (const y of range(rows).map((row) => row * inputHeight / rows)) {
      this.line([0, y], [inputWidth, y], WHITE, style);
    }
    for (const x of range(columns).map((column) => column * inputWidth / columns)) {
      this.line([x, 0], [x, inputHeight], WHITE, style);
    }
    this.outline(cellBox(cell), BLACK, { width: 5 });
    this.outline(cellBox(cell), WHITE, { width: 2.5 });
  }
}
