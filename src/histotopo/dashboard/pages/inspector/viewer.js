// The threshold viewer. It follows widgets/canvas.js.

const CURVES = ["#2b8fd0", "#e69f00"];

function drawPane(state, pane, canvas) {
  const [context, width, height] = fitted(canvas), { image } = pane;
  const scale = Math.min(width / image.width, height / image.height) * state.zoom;
  pane.drawn = [scale * image.width, scale * image.height];
  context.translate(width / 2, height / 2);
  context.scale(scale, scale);
  context.translate(-image.width * (0.5 + state.x), -image.height * (0.5 + state.y));
  context.imageSmoothingEnabled = scale * image.width < image.tissue.width;
  context.imageSmoothingQuality = "low";
  context.drawImage(pane.evidence ?? image.tissue, 0, 0, image.width, image.height);
  if (!pane.evidence) context.drawImage(image.layer, 0, 0);
  if (pane.outline) context.drawImage(pane.outline, 0, 0);
}

const MARGIN = 8; // half the slider's thumb, so that the cursor stands over it
function drawCurves(state, canvas, threshold) {
  const [context, width, height] = fitted(canvas), ink = getComputedStyle(canvas).color;
  const most = Math.max(1, ...state.panes.flatMap((pane) => pane.curves.flat()));
  const x = (level) => MARGIN + (level / 255) * (width - 2 * MARGIN), y = (count) => height - 3 - (count / most) * (height - 8);
  context.lineWidth = 2;
  state.panes.forEach((pane, index) => pane.curves.forEach((curve, dimension) => {
    context.strokeStyle = context.fillStyle = CURVES[dimension];
    context.setLineDash(index ? [3, 4] : []);
    context.beginPath();
    curve.forEach((count, level) => context.lineTo(x(level), y(count)));
    context.stroke();
    context.beginPath();
    context.arc(x(threshold), y(curve[threshold]), 4, 0, 7);
    context.fill();
  }));
  context.fillStyle = ink;
  context.fillRect(x(threshold) - 0.5, 0, 1, height);
  context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  context.textAlign = state.panes[0].drawn_roughly ? "right" : "left";
  context.fillText(`Count, 0 to ${most.toLocaleString("en")}`, state.panes[0].drawn_roughly ? width - MARGIN : MARGIN, 12);
}

function draw(state, root) {
  state.due = false;
  const threshold = +root.querySelector("#threshold").value, alpha = +root.querySelector("#opacity").value;
  root.querySelector("#level").textContent = state.panes[0].radii?.[threshold] ?? threshold;
  root.querySelector("#kind").textContent = state.panes[0].radii ? "Radius" : "Threshold";
  state.panes.forEach((pane, index) => {
    const figure = root.querySelectorAll("figure")[index], wanted = `${threshold} ${alpha}`;
    if (pane.image.painted !== wanted) [pane.image.found, pane.image.painted] = [paint(pane.image, threshold, alpha), wanted];
    figure.querySelector(".name").textContent = pane.name;
    pane.image.found.forEach((count, dimension) => {
      figure.querySelector(`.b${dimension}`).textContent = (pane.drawn_roughly ? pane.curves[dimension][threshold] : count).toLocaleString("en");
    });
    drawPane(state, pane, figure.querySelector("canvas"));
  });
  drawCurves(state, root.querySelector("#curves"), threshold);
}

function listen(state, root, redraw) {
  const slider = root.querySelector("#threshold"), curves = root.querySelector("#curves");
  slider.oninput = root.querySelector("#opacity").oninput = redraw;
  // The threshold and the zoom go to the page's address once they have come to rest.
  const tell = (slider.onchange = curves.onpointerup = () => {
    clearTimeout(state.telling);
    state.telling = setTimeout(() => {
      const view = { threshold: +slider.value, zoom: [state.zoom * 100, state.x * 1000, state.y * 1000].map(Math.round) };
      if (JSON.stringify(view) !== state.asked) state.tell("view", view);
      state.asked = JSON.stringify(view);
    }, 400);
  });
  curves.onpointerdown = curves.onpointermove = (event) => {
    if (!event.buttons) return;
    curves.setPointerCapture(event.pointerId);
    slider.value = ((event.offsetX - MARGIN) / (curves.clientWidth - 2 * MARGIN)) * 255;
    redraw();
  };
  const reset = () => { Object.assign(state, { zoom: 1, x: 0, y: 0 }); redraw(); tell(); };
  root.querySelector("#fit").onclick = reset;
  root.querySelectorAll("figure canvas").forEach((canvas, index) => {
    const shift = (right, down) => {
      const [width, height] = state.panes[index].drawn;
      [state.x, state.y] = [state.x + right / width, state.y + down / height].map((at) => Math.min(0.5, Math.max(-0.5, at)));
      redraw();
      tell();
    };
    canvas.ondblclick = reset;
    canvas.onwheel = (event) => {
      event.preventDefault();
      const zoom = Math.min(40, Math.max(1, state.zoom * Math.exp(-event.deltaY / 400))), pull = 1 - state.zoom / zoom;
      shift((event.offsetX - canvas.clientWidth / 2) * pull, (event.offsetY - canvas.clientHeight / 2) * pull);
      state.zoom = zoom;
      if (zoom === 1) reset();
    };
    canvas.onpointermove = (event) => event.buttons && shift(-event.movementX, -event.movementY);
  });
  new ResizeObserver(redraw).observe(curves);
}

export default async function ({ data, parentElement: root, setTriggerValue }) {
  const isNew = !root.viewer, state = (root.viewer ??= { panes: [], zoom: 1, x: 0, y: 0, turn: 0 });
  const turn = ++state.turn;
  const redraw = () => {
    if (!state.due && state.panes.length) requestAnimationFrame(() => draw(state, root));
    state.due = state.panes.length > 0;
  };
  if (isNew) listen(state, root, redraw);
  state.tell = setTriggerValue;
  const panes = await Promise.all(data.panes.map(async (pane, index) => ({
    ...pane,
    image: state.panes[index]?.channel === pane.channel ? state.panes[index].image : await load(pane),
    evidence: pane.evidence && (await picture(pane.evidence)),
    outline: pane.outline && (await picture(pane.outline)),
  })));
  if (turn !== state.turn) return;
  state.panes = panes;
  root.querySelectorAll("figure")[1].hidden = panes.length < 2;
  if (state.asked !== JSON.stringify(data.view)) {
    const [zoom, x, y] = data.view.zoom;
    Object.assign(state, { asked: JSON.stringify(data.view), zoom: Math.max(1, zoom / 100), x: x / 1000, y: y / 1000 });
    root.querySelector("#threshold").value = data.view.threshold;
  }
  redraw();
}
