"use strict";
// Drawing. Text from users' files only ever goes in through textContent.
const drives = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const WIDTH = 620, HEIGHT = 420, LEFT = 44, RIGHT = 610, BAND = 132, PROBLEM = "#b00020";
const GRADES = ["#b2182b", "#ef8a62", "#e6c229", "#67a9cf", "#2166ac"];
const KPIS = {
  throughput: { title: "Throughput, Mbps", steps: (limit) => [limit / 2, limit, 1.3 * limit, 1.7 * limit] },
  rsrp: { title: "RSRP, dBm", steps: (limit) => [limit - 10, limit, limit + 10, limit + 20] },
  sinr: { title: "SINR, dB", steps: (limit) => [limit - 5, limit, limit + 5, limit + 15] },
};
const state = { drive: null, section: null, problem: null, view: null, span: null };

function add(parent, tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text !== undefined) node.textContent = text;
  return parent.appendChild(node);
}

function extent(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) {
    if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : null;
}

function roundStep(wanted) {
  const power = 10 ** Math.floor(Math.log10(wanted));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= wanted);
}

function ticks(low, high, count) {
  const step = roundStep((high - low) / count), found = [];
  for (let value = Math.ceil(low / step) * step; value <= high; value += step) found.push(value);
  return found;
}

const short = (value) => (value === null ? "-" : String(Number(value.toPrecision(3))));
const clock = (seconds) => new Date((state.drive.clock + seconds) * 1000).toISOString().slice(11, 19);
const cellColour = (cell) => (cell < 0 ? "#bbb" : `hsl(${(cell * 137.5) % 360} 65% 45%)`);
const toMap = (x, y) => [WIDTH / 2 + (x - state.view.x) * state.view.scale, HEIGHT / 2 - (y - state.view.y) * state.view.scale];
const toChart = (t) => LEFT + ((t - state.span[0]) / (state.span[1] - state.span[0])) * (RIGHT - LEFT);

function rowAt(seconds) {
  const times = state.drive.t;
  let low = 0, high = times.length - 1;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (times[middle] < seconds) low = middle; else high = middle;
  }
  return seconds - times[low] <= times[high] - seconds ? low : high;
}

function drawLegend(kpi) {
  const legend = byId("legend");
  legend.replaceChildren(kpi === "serving" ? "Each serving cell has the colour of its sector." : `${KPIS[kpi].title}: `);
  if (kpi === "serving") return;
  const steps = KPIS[kpi].steps(state.drive.thresholds[kpi]).map(short);
  GRADES.forEach((colour, grade) => {
    const item = legend.appendChild(document.createElement("span"));
    item.appendChild(document.createElement("i")).style.background = colour;
    item.append(grade < 4 ? `< ${steps[grade]}` : `\u2265 ${steps[3]}`);
  });
}

function drawSectors(map, kpi) {
  const radius = Math.min(34, Math.max(9, 110 * state.view.scale)), involved = state.problem ? state.problem.cells : [];
  for (const [index, cell] of Object.entries(state.drive.cells)) {
    if (cell.x === null) continue;
    const [x, y] = toMap(cell.x, cell.y), isInvolved = involved.includes(cell.name);
    const at = (degrees, reach = radius) => [x + reach * Math.sin((degrees * Math.PI) / 180), y - reach * Math.cos((degrees * Math.PI) / 180)];
    const outline = cell.azimuth === null
      ? `M${x - 5},${y}a5,5 0 1 0 0,-.01z`
      : `M${x},${y}L${at(cell.azimuth - 30)}A${radius},${radius} 0 0 1 ${at(cell.azimuth + 30)}z`;
    const fill = isInvolved ? PROBLEM : kpi === "serving" ? cellColour(Number(index)) : "#8793a3";
    const sector = add(map, "path", { class: "sector", d: outline, fill, opacity: isInvolved ? 0.85 : 0.45 });
    add(sector, "title", {}, `${cell.name}, PCI ${cell.pci ?? "unknown"}`);
    if (isInvolved) add(map, "text", { class: "cell-name", x, y: y + 14, "text-anchor": "middle", "font-weight": 600 }, cell.name);
  }
}

function drawMap() {
  const map = byId("map"), drive = state.drive, kpi = byId("colour").value;
  map.replaceChildren();
  if (!state.view) return void add(map, "text", { x: WIDTH / 2, y: HEIGHT / 2, "text-anchor": "middle" }, "The log has no positions.");
  drawLegend(kpi);
  drawSectors(map, kpi);
  const steps = kpi === "serving" ? [] : KPIS[kpi].steps(drive.thresholds[kpi]), dots = new Map(GRADES.toReversed().map((colour) => [colour, ""]));
  drive.t.forEach((_, row) => {
    if (drive.x[row] === null) return;
    const value = drive[kpi][row], [x, y] = toMap(drive.x[row], drive.y[row]);
    const colour = kpi === "serving" ? cellColour(value) : value === null ? "#bbb" : GRADES[steps.filter((step) => value >= step).length];
    if (x > -9 && x < WIDTH + 9 && y > -9 && y < HEIGHT + 9) dots.set(colour, `${dots.get(colour) ?? ""}M${x.toFixed(1)},${y.toFixed(1)}h0`);
  });
  for (const [stroke, d] of dots) add(map, "path", { class: "route", d, stroke, "stroke-width": 5, "stroke-linecap": "round" });
  for (const problem of drive.problems.toReversed()) {
    const row = rowAt((problem.start + problem.end) / 2);
    if (drive.x[row] === null) continue;
    const [x, y] = toMap(drive.x[row], drive.y[row]), marker = add(map, "g", { class: "marker", "data-rank": problem.rank });
    add(marker, "circle", { cx: x, cy: y - 14, r: 9, fill: problem === state.problem ? "#000" : PROBLEM, stroke: "#fff" });
    add(marker, "text", { x, y: y - 10, fill: "#fff", "text-anchor": "middle" }, problem.rank);
  }
  const metres = roundStep(60 / state.view.scale);
  add(map, "path", { d: `M12,${HEIGHT - 16}v5h${metres * state.view.scale}v-5`, fill: "none", stroke: "#000" });
  add(map, "text", { x: 16, y: HEIGHT - 16 }, `${metres} m`);
  add(map, "circle", { id: "here", r: 6, fill: "none", stroke: "#000", "stroke-width": 2, visibility: "hidden" });
}

function drawCharts() {
  const charts = byId("charts"), drive = state.drive, [from, to] = state.span, bottom = 3 * BAND;
  const first = Math.max(0, rowAt(from) - 1), last = rowAt(to) + 2;
  charts.replaceChildren();
  const plot = add(charts, "svg", { x: LEFT, width: RIGHT - LEFT, height: bottom, viewBox: `${LEFT} 0 ${RIGHT - LEFT} ${bottom}` });
  for (const problem of drive.problems) {
    const x = toChart(problem.start - 0.5), width = Math.max(2, toChart(problem.end + 0.5) - x);
    add(plot, "rect", { class: "shade", "data-rank": problem.rank, x, width, height: bottom, fill: PROBLEM, opacity: 0.16 });
  }
  const handovers = drive.handovers.filter((t) => t >= from && t <= to), isDense = handovers.length > 60;
  const marks = handovers.map((t) => `M${toChart(t).toFixed(1)},${bottom}v${isDense ? -6 : -bottom}`).join("");
  add(plot, "path", { class: "handovers", d: marks, stroke: "#6a3d9a", opacity: 0.6, "stroke-dasharray": isDense ? "" : "2 3" });
  Object.entries(KPIS).forEach(([kpi, { title }], band) => {
    const values = drive[kpi].slice(first, last), limit = drive.thresholds[kpi], [low, high] = extent([...values, limit - 1, limit + 1]);
    const toY = (value) => (band + 1) * BAND - 10 - ((value - low) / (high - low)) * (BAND - 30);
    add(charts, "text", { x: LEFT, y: band * BAND + 12, "font-weight": 600 }, title);
    for (const value of ticks(low, high, 6)) {
      add(plot, "path", { d: `M${LEFT},${toY(value)}H${RIGHT}`, stroke: "#0001" });
      add(charts, "text", { x: LEFT - 4, y: toY(value) + 4, "text-anchor": "end" }, short(value));
    }
    const d = values.map((value, n) => (value === null ? "" : `${n && values[n - 1] !== null ? "L" : "M"}${toChart(drive.t[first + n]).toFixed(1)},${toY(value).toFixed(1)}`));
    add(plot, "path", { class: "series", d: d.join(""), fill: "none", stroke: "#0072b2", "pointer-events": "none" });
    add(plot, "path", { d: `M${LEFT},${toY(limit)}H${RIGHT}`, stroke: PROBLEM, "stroke-dasharray": "5 3" });
  });
  add(charts, "text", { x: RIGHT, y: 12, "text-anchor": "end", fill: "#6a3d9a" }, `handovers: ${handovers.length}`);
  for (const [part, anchor] of [[0, "start"], [0.25, "middle"], [0.5, "middle"], [0.75, "middle"], [1, "end"]]) {
    add(charts, "text", { x: LEFT + part * (RIGHT - LEFT), y: bottom + 16, "text-anchor": anchor }, clock(from + part * (to - from)));
  }
  add(charts, "rect", { id: "cursor", width: 1, height: bottom, opacity: 0.45, visibility: "hidden", "pointer-events": "none" });
}

function drawDistributions() {
  const root = byId("distributions");
  root.replaceChildren();
  Object.entries(KPIS).forEach(([kpi, { title }], column) => {
    const values = state.drive[kpi].filter((value) => value !== null).sort((a, b) => a - b), limit = state.drive.thresholds[kpi];
    if (!values.length) return;
    const [low, high] = extent([values[0], values.at(-1), limit - 1, limit + 1]), left = 40 + column * 410;
    const toX = (value) => left + ((value - low) / (high - low)) * 350, under = values.filter((value) => value < limit).length;
    const curve = Array.from({ length: 201 }, (_, n) => `${toX(values[Math.round((n / 200) * (values.length - 1))])},${165 - 0.7 * n}`);
    add(root, "text", { x: left, y: 14, "font-weight": 600 }, `${title}: ${((100 * under) / values.length).toFixed(1)}% under ${short(limit)}`);
    add(root, "path", { d: `M${left},25V165h350`, fill: "none", stroke: "#999" });
    add(root, "path", { d: `M${curve.join("L")}`, fill: "none", stroke: "#0072b2", "stroke-width": 2 });
    add(root, "path", { d: `M${toX(limit)},25V165`, stroke: PROBLEM, "stroke-dasharray": "5 3" });
    for (const value of ticks(low, high, 6)) add(root, "text", { x: toX(value), y: 180, "text-anchor": "middle" }, short(value));
    for (const share of [0, 50, 100]) add(root, "text", { x: left - 4, y: 169 - 1.4 * share, "text-anchor": "end" }, `${share}%`);
  });
}
