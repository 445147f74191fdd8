// The slide viewer. It follows widgets/canvas.js. It moves at once over the pictures that it has, and when the
// view has come to rest it asks the server for a sharp one. A view is a centre and a width, in the slide's pixels.

const REST = 50; // milliseconds

function drawScale(context, height, microns) {
  const rough = 120 * microns, ten = 10 ** Math.floor(Math.log10(rough));
  const length = ten * [5, 2, 1].find((each) => each * ten <= rough), pixels = length / microns;
  context.fillStyle = "#ffffffdd";
  context.fillRect(8, height - 36, pixels + 16, 28);
  context.fillStyle = "black";
  context.fillRect(16, height - 16, pixels, 3);
  context.font = "12px sans-serif";
  context.fillText(length >= 1000 ? `${length / 1000} mm` : `${length} µm`, 16, height - 21);
}

function drawMarks(context, data, scale) {
  const { span } = data;
  context.lineWidth = 1 / scale;
  context.strokeStyle = "#333";
  context.beginPath();
  for (const [x, y] of data.hatched) {
    for (const [from, to] of [[0, 0.5], [0, 1], [0.5, 1]]) {
      context.moveTo(x + from * span, y + to * span);
      context.lineTo(x + to * span, y + from * span);
    }
  }
  context.stroke();
  context.lineWidth = 2.5 / scale;
  for (const [colour, ring] of data.outlines) {
    context.strokeStyle = colour;
    context.beginPath();
    ring.forEach(([x, y]) => context.lineTo(x, y));
    context.closePath();
    context.stroke();
  }
}

function draw(state, root) {
  state.due = false;
  const canvas = root.querySelector("#slide"), [context, width, height] = fitted(canvas), { data, view, field } = state;
  const scale = width / view[2], threshold = +root.querySelector("#threshold").value;
  context.save();
  context.translate(width / 2, height / 2);
  context.scale(scale, scale);
  context.translate(-view[0], -view[1]);
  context.drawImage(state.thumbnail, 0, 0, ...data.size);
  if (field) context.drawImage(field.tissue, ...field.box);
  context.imageSmoothingEnabled = false;
  if (field?.shape) {
    if (field.painted !== threshold) [field.found, field.painted] = [paint(field.shape, threshold, 170), threshold];
    context.drawImage(field.shape.layer, ...field.box);
    root.querySelector("#level").textContent = threshold;
    field.found.forEach((count, dimension) => (root.querySelector(`.b${dimension}`).textContent = count.toLocaleString("en")));
  } else {
    // Close up, the heat would only hide the tissue.
    context.globalAlpha = data.opacity * Math.min(1, Math.max(0.3, 60 / (data.span * scale)));
    context.drawImage(state.heat, ...data.heat.box);
    context.globalAlpha = 1;
  }
  drawMarks(context, data, scale);
  context.restore();
  drawScale(context, height, data.microns / scale);
  root.querySelector("#topology").hidden = !field?.shape;
  canvas.dataset.sharp = !state.moved && String(field?.view) === String(view.map(Math.round));
}

function listen(state, root) {
  const canvas = root.querySelector("#slide"), slider = root.querySelector("#threshold");
  const tell = (more = {}) => {
    state.moved = false;
    state.told.push(String(state.view.map(Math.round)));
    const size = [canvas.clientWidth, canvas.clientHeight].map((each) => Math.round(each * devicePixelRatio));
    state.tell("view", { view: state.view.map(Math.round), size, ...more });
  };
  state.move = (view, resting = true) => {
    const [width, height] = state.data.size, within = (at, least, most) => Math.min(most, Math.max(least, at));
    state.view = [within(view[0], 0, width), within(view[1], 0, height), within(view[2], canvas.clientWidth / 8, 4 * Math.max(width, height))];
    state.moved = true;
    state.redraw();
    clearTimeout(state.telling);
    if (resting) state.telling = setTimeout(tell, REST);
  };
  const under = (event) => {
    const each = state.view[2] / canvas.clientWidth;
    return [state.view[0] + (event.offsetX - canvas.clientWidth / 2) * each, state.view[1] + (event.offsetY - canvas.clientHeight / 2) * each];
  };
  const zoom = (factor, [x, y] = state.view) => {
    factor = Math.max(factor, canvas.clientWidth / 8 / state.view[2]);
    state.move([x + (state.view[0] - x) * factor, y + (state.view[1] - y) * factor, state.view[2] * factor]);
  };
  canvas.onwheel = (event) => { event.preventDefault(); zoom(Math.exp(event.deltaY / 300), under(event)); };
  canvas.onpointerdown = (event) => { canvas.setPointerCapture(event.pointerId); state.dragged = 0; };
  canvas.onpointermove = (event) => {
    if (!event.buttons || (state.dragged += Math.hypot(event.movementX, event.movementY)) < 4) return;
    const each = state.view[2] / canvas.clientWidth;
    state.move([state.view[0] - event.movementX * each, state.view[1] - event.movementY * each, state.view[2]], false);
  };
  canvas.onpointerup = (event) => tell(state.dragged < 4 ? { click: under(event) } : {});
  root.querySelector("#in").onclick = () => zoom(0.5);
  root.querySelector("#out").onclick = () => zoom(2);
  root.querySelector("#fit").onclick = () => state.move(state.data.whole);
  slider.oninput = state.redraw;
  slider.onchange = () => tell({ threshold: +slider.value });
  new ResizeObserver(state.redraw).observe(canvas);
}

export default async function ({ data, parentElement: root, setTriggerValue }) {
  const isNew = !root.viewer, state = (root.viewer ??= { turn: 0, told: [] }), turn = ++state.turn;
  state.tell = setTriggerValue;
  state.redraw ??= () => {
    if (!state.due && state.view) requestAnimationFrame(() => draw(state, root));
    state.due = Boolean(state.view);
  };
  if (isNew) listen(state, root);
  const [thumbnail, heat, tissue, shape] = await Promise.all([
    state.data?.thumbnail === data.thumbnail ? state.thumbnail : picture(data.thumbnail),
    picture(data.heat.picture),
    data.field && picture(data.field.tissue),
    data.field?.channel && load(data.field),
  ]);
  if (turn !== state.turn) return;
  Object.assign(state, { data, thumbnail, heat, field: data.field && { ...data.field, tissue, shape } });
  // A view that this canvas did not ask for comes from a link, a button or Back.
  const echo = state.told.indexOf(String(data.view));
  if (echo >= 0) state.told = state.told.slice(echo);
  else Object.assign(state, { view: data.view, told: [] });
  if (state.threshold !== data.threshold) root.querySelector("#threshold").value = state.threshold = data.threshold;
  for (const name of ["title", "low", "high"]) root.querySelector(`#${name}`).textContent = data.heat[name];
  root.querySelector("#ramp").style.background = `linear-gradient(to right, ${data.heat.colours})`;
  state.redraw();
}
