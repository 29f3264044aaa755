// Drawing over the picture. Positions are in input pixels; the picture keeps its own shape.

const photo = new Image();
photo.src = DATA.picture;
await photo.decode();

const WHITE = [255, 255, 255], BLACK = [0, 0, 0];
const css = (colour, alpha = 1) => `rgb(${colour.join(" ")} / ${alpha})`;

class Picture {
  // Clears `canvas` to the picture, darkened by `shade` from 0 to 1.
  constructor(canvas, shade) {
    const { image, resized, offset } = DATA.transform;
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

  // Each of `labels` is { box, text, colourId }. In a crowd, those that come first stay.
  label(labels) {
    const boxes = labels.map(({ box }) => [...this.point(box), ...this.point(box.slice(2))]);
    const widthOf = (n) => this.pen.measureText(labels[n].text).width + 8;
    placeLabels(boxes, widthOf, this.width, this.height).forEach((place, n) => {
      if (!place) return;
      this.pen.fillStyle = css(DATA.colours[labels[n].colourId]);
      this.pen.fillRect(...place, widthOf(n), LABEL_HEIGHT);
      this.pen.fillStyle = css(DATA.textColours[labels[n].colourId]);
      this.pen.fillText(labels[n].text, place[0] + 4, place[1] + 13.5);
    });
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
