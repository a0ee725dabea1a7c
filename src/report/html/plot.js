// SPDX-License-Identifier: GPL-2.0-or-later
// Elements, units, axes and hovering. Text enters the page only as text nodes and attributes.

const WIDE = 1000, HALF = 490;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child));
  return node;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const colour = (name) => `var(--${name})`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);

function withUnit(value, base, units) {
  let step = 0;
  for (; Math.abs(value) >= base - 0.5 && step < units.length - 1; step++) value /= base;
  return `${Math.abs(value) >= 100 ? Math.round(value) : +value.toPrecision(3)}${units[step]}`;
}

const asTime = (ns) => (ns ? withUnit(ns, 1000, [" ns", " µs", " ms", " s"]) : "0");
const asBytes = (bytes) => withUnit(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
const asNumber = (number) => withUnit(number, 1000, ["", "k", "M", "G"]);
const asCount = (count) => count.toLocaleString("en-US");
const asPercent = (share) => `${+(100 * share).toPrecision(3)}%`;

// An axis is {at(value) from 0 to 1, ticks, format, title}.
function linearAxis(low, high, format, title, { count = 5, exact = false } = {}) {
  const span = high > low ? high - low : 1;
  const base = format === asBytes ? 2 : 10;
  const unit = base ** Math.floor(Math.log(span / count) / Math.log(base));
  const step = unit * (base === 2 ? 2 : [1, 2, 5, 10].find((n) => n * unit >= span / count));
  const end = exact ? low + span : Math.ceil((low + span) / step) * step;
  const ticks = [];
  for (let n = Math.ceil(low / step); n * step <= end * (1 + 1e-9) && ticks.length < 20; n++) {
    ticks.push(n * step);
  }
  return { at: (value) => (value - low) / (end - low), ticks, format, title };
}

function logAxis(least, most, format, title, below = 1.3) {
  const low = Math.log10(Math.max(least, 1) / below), high = Math.log10(Math.max(most, 1) * 1.3);
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power++) {
    for (const digit of high - low > 2.5 ? [1] : [1, 2, 5]) ticks.push(digit * 10 ** power);
  }
  const at = (value) => (Math.log10(Math.max(value, 1)) - low) / (high - low);
  const inside = ticks.filter((tick) => tick >= 1 && at(tick) >= 0 && at(tick) <= 1);
  return { at, ticks: inside.length > 1 ? inside : [least, most], format, title };
}

// Each value is an index into the labels.
function bandAxis(labels, title, reversed = false) {
  const at = (index) => (index + 0.5) / labels.length;
  const every = reversed ? 1 : Math.ceil(labels.length / 9);
  return {
    at: reversed ? (index) => 1 - at(index) : at,
    ticks: labels.map((_, index) => index).filter((index) => index % every === 0),
    format: (index) => labels[index],
    title,
    plain: true,
  };
}

function legendKey({ label, hue, dash, line }) {
  const sample = line
    ? svg("path", { d: "M0 5H22", class: "line", stroke: colour(hue), "stroke-dasharray": dash })
    : svg("rect", { width: 22, height: 10, fill: colour(hue) });
  return html("span", {}, svg("svg", { viewBox: "0 0 22 10" }, sample), label);
}

function drawAxes(plot, x, y, { left, right, top, bottom }) {
  for (const tick of x.ticks) {
    const at = plot.x(tick);
    if (!x.plain) plot.add("path", { class: "grid", d: `M${at} ${top}V${bottom}` });
    plot.add("text", { x: at, y: bottom + 15, "text-anchor": "middle", class: "x" }, x.format(tick));
  }
  for (const tick of y.ticks) {
    const at = plot.y(tick);
    if (!y.plain) plot.add("path", { class: "grid", d: `M${left} ${at}H${right}` });
    plot.add("text", { x: left - 6, y: at, dy: 4, "text-anchor": "end", class: "y" }, y.format(tick));
  }
  plot.add("text", { x: (left + right) / 2, y: bottom + 31, "text-anchor": "middle" }, x.title);
  plot.add("text", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`,
    "text-anchor": "middle" }, y.title);
}

function newPlot({ name, title, x, y, keys = [], width = WIDE, height = 240, left = 84, top = 8 }) {
  const edges = { left, right: width - 26, top, bottom: height - (x.title ? 36 : 20) };
  const canvas = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  const plot = {
    ...edges,
    figure: html("figure", { "data-chart": name },
      html("figcaption", {}, title, keys.map(legendKey)), canvas),
    x: (value) => +(left + x.at(value) * (edges.right - left)).toFixed(2),
    y: (value) => +(edges.bottom - y.at(value) * (edges.bottom - edges.top)).toFixed(2),
    add: (tag, attributes, ...children) => canvas.appendChild(svg(tag, attributes, ...children)),
    // In pixels. However thin, it stays visible.
    box: (x1, x2, y1, y2, attributes) => plot.add("rect", {
      x: Math.min(x1, x2), width: Math.max(Math.abs(x2 - x1), 0.8),
      y: Math.min(y1, y2), height: Math.max(Math.abs(y2 - y1), 0.8), ...attributes }),
    line: (points, { hue, dash, label }) => plot.add("polyline", {
      points: points.map(([px, py]) => `${plot.x(px)},${plot.y(py)}`).join(" "),
      class: "line", stroke: colour(hue), "stroke-dasharray": dash, "data-series": label }),
    dot: (px, py, { hue, label }, tip, r = 3.5) => plot.add("circle", {
      cx: plot.x(px), cy: plot.y(py), r, fill: colour(hue), "data-tip": tip, "data-series": label }),
    // An invisible column that gives the values at one place of the x axis.
    target: (from, until, tip) => plot.box(plot.x(from), plot.x(until), edges.top, edges.bottom,
      { class: "target", "data-tip": tip }),
  };
  drawAxes(plot, x, y, edges);
  return plot;
}

// Buttons, above whatever draw(choice) returns for the one that is pressed.
function chooser(choices, label, draw, first = choices[0]) {
  const holder = html("div", {});
  const buttons = choices.map((choice) => html("button", {}, label(choice)));
  const choose = (index) => {
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === index));
    holder.replaceChildren();
    fill(holder, {}, [draw(choices[index])]);
  };
  buttons.forEach((button, index) => button.addEventListener("click", () => choose(index)));
  if (choices.length) choose(Math.max(choices.indexOf(first), 0));
  return html("div", {}, choices.length > 1 && html("nav", {}, buttons), holder);
}

// A cell is text, or [text, class].
function table(heads, rows) {
  const cell = (content) => Array.isArray(content)
    ? html("td", { class: content[1] }, content[0]) : html("td", {}, content);
  return html("table", {}, html("tr", {}, heads.map((head) => html("th", {}, head))),
    rows.map((row) => html("tr", {}, row.map(cell))));
}

const heading = (text) => html("h2", {}, text);
const note = (text) => html("p", { class: "note" }, text);
const pair = (...figures) => html("div", { class: "pair" }, ...figures);

function showPage(title, omitted, ...parts) {
  const tip = html("div", { id: "tip", hidden: "" });
  document.title = `iolat: ${title}`;
  fill(document.querySelector("main"), {}, [html("h1", {}, title), ...parts, tip, omitted &&
    note(`${omitted} more devices, jobs or findings did not fit in 2 MB; --json has them all.`)]);
  document.addEventListener("pointermove", ({ target, clientX, clientY }) => {
    tip.textContent = target.dataset?.tip ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  });
}
