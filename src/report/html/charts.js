// SPDX-License-Identifier: GPL-2.0-or-later
// The charts that the pages share: budgets, figures over time, and distributions.

const PARTS = {
  submit: { label: "submit call", hue: "grey" },
  throttled: { label: "throttling", hue: "dark" },
  get_request: { label: "getting a request", hue: "pink" },
  queued: { label: "queued", hue: "orange" },
  requeued: { label: "requeued", hue: "red" },
  flush: { label: "flush", hue: "yellow" },
  device: { label: "device", hue: "blue" },
  stacked: { label: "stacked layers", hue: "sky" },
  journal: { label: "journal", hue: "heat5" },
  writeback: { label: "writeback", hue: "heat3" },
  dirty_throttle: { label: "dirty limit", hue: "heat1" },
  frozen: { label: "frozen", hue: "heat4" },
  lock: { label: "lock", hue: "heat6" },
  file_system: { label: "file system", hue: "heat5" },
  reap: { label: "reap", hue: "green" },
  unexplained: { label: "unexplained", hue: "grey" },
};
const OP_HUES = { read: "blue", write: "orange", discard: "green", flush: "pink", other: "grey" };
const PHASE_LOOKS = {
  d2c: { label: "D2C", hue: "blue" },
  i2c: { label: "I2C", hue: "orange", dash: "7 3" },
  q2c: { label: "Q2C", hue: "pink", dash: "2 3" },
};
const HUES = ["blue", "orange", "green", "pink", "sky", "red", "yellow", "dark"];
const DASHES = [undefined, "7 3", "2 3", "9 3 2 3"];
const PERCENTILES = { p50_ns: 0.5, p90_ns: 0.9, p99_ns: 0.99, p999_ns: 0.999 };

const asLines = (series) => series.map((one) => ({ ...one, line: true }));
const partKeys = (names) => Object.keys(PARTS).filter((name) => names.includes(name))
  .map((name) => PARTS[name]);

// Each row is [label, the means of a budget].
function budgetChart(title, allRows) {
  const rows = allRows.filter(([, means]) => means?.mean_ns);
  if (!rows.length) return null;
  const parts = rows.map(([, means]) => Object.entries(means.parts_ns).filter(([, ns]) => ns > 0));
  const plot = newPlot({
    name: "budget", title, left: 200, height: 48 + 34 * rows.length,
    x: linearAxis(0, 1, asPercent, "share of the latency"),
    y: bandAxis(rows.map(([label, means]) => `${label}: ${asTime(means.mean_ns)}`), "", true),
    keys: partKeys(parts.flat().map(([name]) => name)),
  });
  rows.forEach(([label, means], row) => {
    let at = 0;
    for (const [name, ns] of parts[row]) {
      const share = ns / means.mean_ns;
      plot.box(plot.x(at), plot.x(at + share), plot.y(row) - 13, plot.y(row) + 13, {
        fill: colour(PARTS[name].hue), "data-series": `${label}/${name}`,
        "data-tip": `${label}\n${PARTS[name].label}: ${asTime(ns)}, ${asPercent(share)}` });
      at += share;
    }
  });
  return plot.figure;
}

// The data's times count from the start of the report. After --since, or in a capture, that is later
// than time 0 of the trace, from which the findings' words and `iolat ios` count.
let originNs = 0;
const asMoment = (ns) => (originNs ? `${+((originNs + ns) / 1e9).toFixed(6)} s` : asTime(ns));

const sliceStart = (until, index) => (index ? until[index - 1] : 0);
const sliceSpan = (until, index) => `${asMoment(sliceStart(until, index))} to ${asMoment(until[index])}`;
const perSecond = (until, amounts) => amounts.map((amount, index) =>
  amount * 1e9 / Math.max(until[index] - sliceStart(until, index), 1));

function timeAxis(end, title = "") {
  const { at, ticks } = linearAxis(originNs, originNs + end, asTime, title, { count: 10, exact: true });
  return { at: (ns) => at(originNs + ns), ticks: ticks.map((tick) => tick - originNs), format: asMoment, title };
}

// Shades the stretch of each finding that has one.
function shadeStretches(plot, findings) {
  for (const { id, stretch } of findings.filter((finding) => finding.stretch)) {
    plot.box(plot.x(stretch[0]), plot.x(stretch[1]), plot.top, plot.bottom,
      { class: "stretch", "data-finding": id });
  }
}

// Each series has `until`, the ends of its slices, and one of `values` for each, null if unknown.
function timeChart(name, title, unit, format, series,
  { xTitle = "", findings = [], span = sliceSpan } = {}) {
  const end = largest(series.map((one) => one.until.at(-1)));
  const plot = newPlot({
    name, title, keys: asLines(series), height: xTitle ? 146 : 130, x: timeAxis(end, xTitle),
    y: linearAxis(0, largest(series.flatMap((one) => one.values)), format, unit, { count: 3 }),
  });
  shadeStretches(plot, findings);
  for (const one of series) {
    plot.line(one.values.flatMap((value, index) => (value === null ? []
      : [[sliceStart(one.until, index), value], [one.until[index], value]])), one);
  }
  const { until } = series.find((one) => one.until.at(-1) === end);
  until.forEach((time, index) => {
    const middle = (sliceStart(until, index) + time) / 2;
    const values = series.map((one) => [one.label, one.values[one.until.findIndex((t) => t >= middle)]])
      .filter(([, value]) => value !== undefined && value !== null);
    plot.target(sliceStart(until, index), time, [span(until, index),
      ...values.map(([label, value]) => `${label}: ${format(value)}`)].join("\n"));
  });
  return plot.figure;
}

// Four bins for each power of two. No bucket of a STAT crosses their edges.
function binOf(ns) {
  const power = Math.floor(Math.log2(Math.max(ns, 1)));
  return 4 * power + Math.floor(4 * (Math.max(ns, 1) / 2 ** power - 1));
}
const binStart = (bin) => 2 ** Math.floor(bin / 4) * (1 + (bin % 4) / 4);

function histogramChart(title, series) {
  const first = binOf(smallest(series.map((one) => one.stat.min_ns)));
  const length = binOf(largest(series.map((one) => one.stat.max_ns))) + 1 - first;
  const counts = series.map(({ stat }) => {
    const bins = Array(length).fill(0);
    for (const bucket of stat.buckets) {
      bins[Math.max(binOf(bucket.low_ns) - first, 0)] += bucket.count;
    }
    return bins;
  });
  // On a logarithmic scale, a second mode of one in a thousand is as plain as the first.
  const plot = newPlot({
    name: "histogram", title, width: HALF, keys: asLines(series),
    x: logAxis(binStart(first), binStart(first + length), asTime, "latency"),
    y: logAxis(1, largest(counts.flat()), asNumber, "I/Os", 2.5),
  });
  series.forEach((one, index) => {
    const steps = counts[index].map((count, bin) => {
      const y = count ? plot.y(count) : plot.bottom;
      return `V${y}H${plot.x(binStart(first + bin + 1))}`;
    });
    plot.add("path", { d: `M${plot.x(binStart(first))} ${plot.bottom}${steps.join("")}V${plot.bottom}`,
      class: "line", stroke: colour(one.hue), "stroke-dasharray": one.dash });
  });
  for (let bin = 0; bin < length; bin++) {
    const [from, until] = [binStart(first + bin), binStart(first + bin + 1)];
    plot.target(from, until, [`${asTime(from)} to ${asTime(until)}`,
      ...series.map((one, index) => `${one.label}: ${asCount(counts[index][bin])}`)].join("\n"));
  }
  return plot.figure;
}

const nines = (quantile) => -Math.log10(1 - quantile);
const asPercentile = (n) => (n ? `p${+(100 - 100 / 10 ** n).toFixed(8)}` : "min");

function percentilePoints(stat) {
  const points = [[0, stat.min_ns]];
  let below = 0;
  for (const bucket of stat.buckets) {
    const ns = Math.min(Math.max((bucket.low_ns + bucket.high_ns) / 2, stat.min_ns), stat.max_ns);
    points.push([nines(below / stat.count), ns]);
    below += bucket.count;
    points.push([nines(Math.min(below, stat.count - 0.5) / stat.count), ns]);
  }
  return points;
}

function percentileChart(title, series) {
  const end = Math.max(Math.log10(2 * largest(series.map((one) => one.stat.count))), 1);
  const ticks = Array.from({ length: Math.floor(end) + 1 }, (_, n) => n)
    .filter((n) => end < 6 || n % 2 === 0);
  const plot = newPlot({
    name: "percentiles", title, width: HALF, keys: asLines(series),
    x: { at: (n) => n / end, ticks, format: asPercentile, title: "percentile" },
    y: logAxis(smallest(series.map((one) => one.stat.min_ns)),
      largest(series.map((one) => one.stat.max_ns)), asTime, "latency"),
  });
  for (const one of series) plot.line(percentilePoints(one.stat), one);
  for (const [key, quantile] of Object.entries(PERCENTILES)) {
    const shown = series.filter((one) => one.stat.count * (1 - quantile) >= 1);
    const tip = [asPercentile(nines(quantile)),
      ...shown.map((one) => `${one.label}: ${asTime(one.stat[key])}`)].join("\n");
    for (const one of shown) plot.dot(nines(quantile), one.stat[key], one, tip);
  }
  return plot.figure;
}

// Each series has a `stat`, which may be missing or empty.
function distributionCharts(subject, allSeries) {
  const series = allSeries.filter((one) => one.stat?.count && one.stat.buckets);
  return series.length && pair(histogramChart(`Histogram, ${subject}`, series),
    percentileChart(`Percentiles, ${subject}`, series));
}

// The operations that any of the devices or jobs has latencies for, the commonest first.
function activeOps(owners) {
  const count = (op) => largest(owners.flatMap((owner) =>
    Object.values(owner.curves[op] ?? {}).map((stat) => stat.count)));
  return Object.keys(OP_HUES).filter((op) => count(op) > 0).sort((a, b) => count(b) - count(a));
}
