// What both viewers share. The shape is labelled on every frame, so a drag needs no round trip to the server.

const rgba = (r, g, b, a) => ((a << 24) | (b << 16) | (g << 8) | r) >>> 0;
const COMPONENTS = [[40, 150, 255], [0, 205, 140], [130, 205, 255], [110, 120, 255], [0, 215, 215], [120, 225, 120]];
const HOLE = [255, 170, 0];

const picture = (source) => new Promise((done) => {
  const image = new Image();
  image.onload = () => done(image);
  image.src = source;
});

function canvasOf(width, height) {
  return Object.assign(document.createElement("canvas"), { width, height });
}

async function load(pane) {
  const [tissue, channel] = await Promise.all([picture(pane.tissue), picture(pane.channel)]);
  const { width, height } = channel, size = width * height;
  const reader = canvasOf(width, height).getContext("2d", { willReadFrequently: true });
  reader.drawImage(channel, 0, 0);
  const read = reader.getImageData(0, 0, width, height).data, values = new Uint8Array(size);
  for (let i = 0; i < size; i++) values[i] = read[4 * i];
  const [starts, parent, eldest] = [0, 0, 0].map(() => new Int32Array(size + 2));
  const mask = new ImageData(width, height);
  return { tissue, values, width, height, starts, parent, eldest, mask, layer: canvasOf(width, height) };
}

// Union-find over runs of pixels. Those of the shape touch by corners too, and those outside it only by sides.
function paint(image, threshold, alpha) {
  const { values, width, height, starts, parent, eldest } = image;
  const root = (run) => {
    while (parent[run] !== run) run = parent[run] = parent[parent[run]];
    return run;
  };
  // Run 0 stands for the border. Of two components, the darker one keeps its colour.
  const join = (a, b) => {
    a = root(a); b = root(b);
    if (b === 0 || (a !== 0 && values[eldest[b]] < values[eldest[a]])) parent[a] = b; else parent[b] = a;
  };
  let count = 1, above = 1;
  parent[0] = 0;
  for (let y = 0; y < height; y++) {
    const first = count, begin = y * width, end = begin + width;
    for (let at = begin; at < end; count++) {
      const inside = values[at] <= threshold, start = at;
      let darkest = at;
      if (inside) { for (; at < end && values[at] <= threshold; at++) if (values[at] < values[darkest]) darkest = at; }
      else while (at < end && values[at] > threshold) at++;
      starts[count] = start; parent[count] = count; eldest[count] = darkest;
      if (!inside && (y === 0 || y === height - 1 || start === begin || at === end)) parent[count] = 0;
      const from = start - width - inside, to = at - width + inside;
      while (above + 1 < first && starts[above + 1] <= from) above++;
      for (let other = above; other < first && starts[other] < to; other++) {
        if ((values[starts[other]] <= threshold) === inside) join(other, count);
      }
    }
    above = first;
  }
  starts[count] = width * height;
  const out = new Uint32Array(image.mask.data.buffer), colours = COMPONENTS.map((colour) => rgba(...colour, alpha));
  const hole = rgba(...HOLE, alpha), found = [0, 0];
  for (let run = 1; run < count; run++) {
    const top = root(run), inside = values[starts[run]] <= threshold;
    if (top === run) found[inside ? 0 : 1]++;
    const colour = inside ? colours[eldest[top] % 1009 % colours.length] : top ? hole : 0;
    for (let at = starts[run], end = starts[run + 1]; at < end; at++) out[at] = colour;
  }
  image.layer.getContext("2d").putImageData(image.mask, 0, 0);
  return found;
}

function fitted(canvas) {
  const ratio = devicePixelRatio, width = canvas.clientWidth, height = canvas.clientHeight;
  if (canvas.width !== Math.round(width * ratio) || canvas.height !== Math.round(height * ratio)) {
    canvas.width = Math.round(width * ratio); canvas.height = Math.round(height * ratio);
  }
  const context = canvas.getContext("2d");
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  return [context, width, height];
}
