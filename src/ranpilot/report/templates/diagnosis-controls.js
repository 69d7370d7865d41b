// Selecting, zooming, and the cursor that links the charts with the map.
function fitMap(first, last, cells) {
  const drive = state.drive, placed = cells.filter((cell) => cell.x !== null);
  const [xs, ys] = ["x", "y"].map((axis) => extent([...drive[axis].slice(first, last + 1), ...placed.map((cell) => cell[axis])]));
  if (!xs) return;
  const scale = Math.min((WIDTH - 90) / Math.max(xs[1] - xs[0], 150), (HEIGHT - 90) / Math.max(ys[1] - ys[0], 150));
  state.view = { x: (xs[0] + xs[1]) / 2, y: (ys[0] + ys[1]) / 2, scale };
}

function select(rank) {
  const drive = state.drive, cells = Object.values(drive.cells), end = Math.max(drive.t.at(-1), 1);
  const problem = (state.problem = drive.problems.find((item) => item.rank === rank) ?? null);
  for (const row of state.section.querySelectorAll("tr.problem")) row.classList.toggle("selected", Number(row.dataset.rank) === rank);
  for (const detail of state.section.querySelectorAll(".detail")) detail.hidden = Number(detail.dataset.rank) !== rank;
  if (problem) {
    const around = Math.max(30, problem.end - problem.start);
    state.span = [Math.max(0, problem.start - around), Math.min(end, problem.end + around)];
    fitMap(rowAt(state.span[0]), rowAt(state.span[1]), cells.filter((cell) => problem.cells.includes(cell.name)));
  } else {
    state.span = [0, end];
    fitMap(0, drive.t.length, [...new Set(drive.serving)].filter((index) => index >= 0).map((index) => drive.cells[index]));
  }
  drawMap();
  drawCharts();
}

function showDrive() {
  const index = byId("drive").value;
  for (const section of document.querySelectorAll("section.drive")) section.hidden = section.dataset.drive !== index;
  Object.assign(state, { drive: drives[index], section: document.querySelector("section.drive:not([hidden])"), view: null });
  byId("views").hidden = byId("spread").hidden = !state.drive;
  byId("readout").textContent = "";
  if (!state.drive) return;
  select(null);
  drawDistributions();
}

function pointer(event, svg) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
}

function showRow(row) {
  const drive = state.drive, cell = drive.cells[drive.serving[row]], cursor = byId("cursor"), here = byId("here");
  for (const [name, value] of Object.entries({ x: toChart(drive.t[row]), width: 1, visibility: "visible" })) cursor.setAttribute(name, value);
  if (here && drive.x[row] !== null) {
    const [cx, cy] = toMap(drive.x[row], drive.y[row]);
    for (const [name, value] of Object.entries({ cx, cy, visibility: "visible" })) here.setAttribute(name, value);
  }
  const values = `${short(drive.throughput[row])} Mbps, RSRP ${short(drive.rsrp[row])} dBm, SINR ${short(drive.sinr[row])} dB`;
  byId("readout").textContent = `${clock(drive.t[row])}: ${values}${cell ? `, on ${cell.name}` : ""}`;
}

const toSeconds = (x) => state.span[0] + Math.min(1, Math.max(0, (x - LEFT) / (RIGHT - LEFT))) * (state.span[1] - state.span[0]);
let grab = null;

for (const svg of [byId("map"), byId("charts")]) {
  svg.addEventListener("pointerdown", (event) => {
    grab = { svg, from: pointer(event, svg), view: { ...state.view }, rank: event.target.closest("[data-rank]")?.dataset.rank };
    svg.setPointerCapture(event.pointerId);
  });
  svg.addEventListener("pointerup", (event) => {
    if (!grab) return;
    const { from, rank } = grab, to = pointer(event, svg), span = [toSeconds(from.x), toSeconds(to.x)].sort((a, b) => a - b);
    grab = null;
    if (Math.hypot(to.x - from.x, to.y - from.y) < 4) return void (rank && select(Number(rank)));
    if (svg.id === "charts" && span[1] - span[0] >= 1) {
      state.span = span;
      fitMap(rowAt(span[0]), rowAt(span[1]), []);
      drawMap();
      drawCharts();
    }
  });
}

byId("charts").addEventListener("pointermove", (event) => {
  const x = pointer(event, byId("charts")).x;
  showRow(rowAt(toSeconds(x)));
  if (grab?.svg.id !== "charts") return;
  byId("cursor").setAttribute("x", Math.min(x, grab.from.x));
  byId("cursor").setAttribute("width", Math.abs(x - grab.from.x));
});

byId("map").addEventListener("pointermove", (event) => {
  if (!state.view) return;
  const at = pointer(event, byId("map")), drive = state.drive;
  if (grab?.svg.id === "map") {
    state.view.x = grab.view.x - (at.x - grab.from.x) / state.view.scale;
    state.view.y = grab.view.y + (at.y - grab.from.y) / state.view.scale;
    return drawMap();
  }
  let nearest = -1, least = 15;
  for (let row = rowAt(state.span[0]), last = rowAt(state.span[1]); row <= last; row++) {
    if (drive.x[row] === null) continue;
    const [x, y] = toMap(drive.x[row], drive.y[row]), distance = Math.hypot(x - at.x, y - at.y);
    if (distance < least) [nearest, least] = [row, distance];
  }
  if (nearest >= 0) showRow(nearest);
});

byId("map").addEventListener("wheel", (event) => {
  if (!state.view) return;
  event.preventDefault();
  const at = pointer(event, byId("map")), view = state.view;
  const scale = Math.min(50, Math.max(1e-4, view.scale * (event.deltaY < 0 ? 1.3 : 1 / 1.3))), shift = 1 / view.scale - 1 / scale;
  state.view = { x: view.x + (at.x - WIDTH / 2) * shift, y: view.y - (at.y - HEIGHT / 2) * shift, scale };
  drawMap();
});

for (const row of document.querySelectorAll("tr.problem")) {
  row.addEventListener("click", () => select(Number(row.dataset.rank)));
  row.addEventListener("keydown", (event) => event.key === "Enter" && row.click());
}
byId("drive").addEventListener("change", showDrive);
byId("colour").addEventListener("change", () => state.drive && drawMap());
byId("reset").addEventListener("click", () => state.drive && select(null));
showDrive();
