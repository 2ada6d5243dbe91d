// Masks and curves on canvases.

const COLOURS = { mask: "#ff40a0", truth: "#20d060", rival: "#ffc800", confidence: "#38f", J: "#ff40a0", F: "#e90" };

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

// COCO's run lengths: five bits a character, and from the fourth on, the change from two before.
function runLengths(counts) {
  const runs = [];
  for (let at = 0; at < counts.length; ) {
    let value = 0, unit = 1, code;
    do {
      code = counts.charCodeAt(at++) - 48;
      value += (code & 31) * unit;
      unit *= 32;
    } while (code & 32);
    if (code & 16) value -= unit;
    runs.push(value + (runs.length > 2 ? runs.at(-2) : 0));
  }
  return runs;
}

// Runs go down the columns.
function outline(counts, height) {
  const path = new Path2D();
  let at = 0;
  runLengths(counts).forEach((length, number) => {
    const end = at + length;
    while (number % 2 && at < end) {
      const top = at % height, tall = Math.min(end - at, height - top);
      path.rect((at - top) / height, top, 1, tall);
      at += tall;
    }
    at = end;
  });
  return path;
}

function drawFrame(canvas, picture, [height, width], masks, colour, boxes = []) {
  [canvas.width, canvas.height] = [picture.width, picture.height];
  const pen = canvas.getContext("2d"), scale = picture.width / width;
  pen.drawImage(picture, 0, 0);
  pen.scale(scale, picture.height / height);
  pen.fillStyle = colour;
  pen.globalAlpha = 1 - 0.35 ** (1 / masks.length);  // where all the masks lie, they are as strong as a lone one
  for (const counts of masks) pen.fill(outline(counts, height));
  pen.globalAlpha = 1;
  pen.strokeStyle = pen.fillStyle = COLOURS.rival;
  pen.lineWidth = 2 / scale;
  pen.font = `bold ${20 / scale}px sans-serif`;
  pen.textBaseline = "top";
  boxes.forEach(([left, top, right, bottom], rank) => {
    pen.strokeRect(left, top, right - left, bottom - top);
    pen.fillText(rank + 1, left + 4 / scale, top + 4 / scale);
  });
}

// Each series is a list of [frame, value from 0 to 1].
function drawCurves(canvas, length, series, keyframe, current) {
  [canvas.width, canvas.height] = [600, 150];
  const pen = canvas.getContext("2d");
  const x = (frame) => ((frame + 0.5) / length) * canvas.width, y = (value) => 142 - 126 * value;
  pen.fillStyle = "#8886";
  pen.fillRect(x(current) - 2, 0, 4, canvas.height);
  pen.lineWidth = 3;
  for (const [name, points] of Object.entries(series)) {
    pen.strokeStyle = pen.fillStyle = COLOURS[name];
    pen.beginPath();
    for (const [frame, value] of points) pen.lineTo(x(frame), y(value));
    pen.stroke();
    if (points.length < 50) for (const [frame, value] of points) pen.fillRect(x(frame) - 4, y(value) - 4, 8, 8);
  }
  if (keyframe === null) return;
  pen.fillStyle = COLOURS.confidence;
  pen.beginPath();
  for (const [across, down] of [[-11, 0], [11, 0], [0, 14]]) pen.lineTo(x(keyframe) + across, down);
  pen.fill();
}
