// SPDX-License-Identifier: GPL-2.0-or-later
// The page of one run.

const SPOT_LOOKS = [{ label: "read", hue: "blue" }, { label: "write", hue: "orange" },
  { label: "write over one of the last 8", hue: "red" }];
const MOST_CLUSTERS = 8;

// Without `show`, the finding's device is not on the page.
function findingBox({ id, device, summary, evidence, setting, next, stretch }, started, show) {
  const button = show && html("button", {}, `Show it on ${device}`);
  button?.addEventListener("click", show);
  return html("div", { class: "finding" }, html("p", {}, html("b", {}, `${id}: `), summary),
    html("p", {}, evidence),
    setting && html("p", {}, "Setting: ", html("code", {}, `${setting.name} = ${setting.value}`)),
    html("p", {}, "To test it: ", html("code", {}, next)),
    html("p", {}, button, stretch && ` From ${asStretch(stretch, started)}.`));
}

// In the browser's time zone, as are all times of day on the page.
const asDate = (unixMs) => new Date(unixMs).toLocaleString("sv-SE", { timeZoneName: "longOffset" });

function trustLine({ exact, loss, duration_ns, kernel, selection, started_unix_ms: started }) {
  const facts = [asTime(duration_ns) + (started ? ` from ${asDate(started)}` : ""),
    kernel && `kernel ${kernel}`, selection && `only ${selection}`];
  return html("p", { class: exact ? "note" : "alert" }, `${facts.filter((f) => f).join(", ")}. `,
    exact ? "The trace is exact." : `The trace is NOT exact: ${loss.dropped_events} events dropped, ` +
      `${loss.missed_programs} programs skipped, ${loss.incomplete_ios} I/Os incomplete.`);
}

function distributions(device, jobs) {
  const shown = jobs.slice(0, 4), ops = activeOps(device ? [device, ...shown] : shown);
  return ops.length ? [heading("Distributions"), chooser(ops, (op) => op, (op) => distributionCharts(op, [
    ...Object.entries(PHASE_LOOKS).map(([phase, look]) => ({ ...look, stat: device?.curves[op]?.[phase] })),
    ...shown.map((job, index) => ({ label: `clat of ${job.name}`, dash: "9 3 2 3",
      hue: ["green", "sky", "red", "yellow"][index], stat: job.curves[op]?.clat })),
  ]))] : [];
}

const spotTip = ([at, q2c, offset, bytes, kind]) => `${SPOT_LOOKS[kind].label}, ${asBytes(bytes)}` +
  `\nat byte ${asCount(offset)}\n${asMoment(at)} into the trace, Q2C ${asTime(q2c)}`;
const spotKeys = (spots) => SPOT_LOOKS.filter((_, kind) => spots.some((spot) => spot[4] === kind));
const offsetAxis = (spots) => linearAxis(smallest(spots.map((spot) => spot[2])),
  largest(spots.map((spot) => spot[2] + spot[3])), asBytes, "offset", { exact: true });

function offsetChart({ samples, seen }, end) {
  const plot = newPlot({
    name: "offsets", keys: spotKeys(samples), x: timeAxis(end, "time into the trace"),
    title: `Offsets of ${samples.length < seen ? `${asCount(samples.length)} of ` : ""}` +
      `the ${asCount(seen)} reads and writes`,
    y: offsetAxis(samples),
  });
  for (const spot of samples) plot.dot(spot[0], spot[2], SPOT_LOOKS[spot[4]], spotTip(spot), 2);
  return plot.figure;
}

// Where the I/Os fall in a few places, the empty space between those is cut out.
function clusterAxis(spots) {
  const clusters = [];
  for (const [, , offset, bytes] of [...spots].sort((a, b) => a[2] - b[2])) {
    const last = clusters.at(-1);
    if (last && offset <= last.end + 4 * bytes) last.end = Math.max(last.end, offset + bytes);
    else clusters.push({ start: offset, end: offset + bytes });
  }
  if (clusters.length > MOST_CLUSTERS) return offsetAxis(spots);
  const used = sum(clusters.map(({ start, end }) => end - start)), gap = used / 4;
  const at = (offset) => sum(clusters.filter(({ start }) => start <= offset)
    .map(({ start, end }) => Math.min(offset, end) - start + gap)) - gap;
  return { at: (offset) => at(offset) / at(Infinity), ticks: clusters.map(({ start }) => start),
    format: asBytes, title: clusters.length > 1 ? "offset, with gaps cut out" : "offset" };
}

function burstChart(burst) {
  const spots = [...burst].sort((a, b) => a[0] - b[0]);
  const plot = newPlot({
    name: "burst", title: `${spots.length} in a row`, width: HALF, keys: spotKeys(spots),
    x: linearAxis(0, spots.length, asNumber, "each bar is one I/O, from its first byte to its last",
      { exact: true }),
    y: clusterAxis(spots),
  });
  spots.forEach((spot, index) => {
    const [, , offset, bytes, kind] = spot;
    plot.box(plot.x(index + 0.1), plot.x(index + 0.9), plot.y(offset),
      Math.min(plot.y(offset + bytes), plot.y(offset) - 3),
      { fill: colour(SPOT_LOOKS[kind].hue), "data-tip": spotTip(spot) });
  });
  return plot.figure;
}

function sizeChart({ bio_sizes, request_sizes }) {
  const series = [{ label: "bios in", hue: "sky", bins: bio_sizes.bins ?? [] },
    { label: "requests out", hue: "blue", bins: request_sizes.bins ?? [] }];
  const bins = series.flatMap((one) => one.bins);
  const sizes = [...new Set(bins.map((bin) => bin.up_to_bytes))].sort((a, b) => a - b);
  if (!sizes.length) return null;
  const plot = newPlot({
    name: "sizes", title: "Sizes in and out", width: HALF, keys: series,
    x: bandAxis(sizes.map(asBytes), "size, up to"),
    y: linearAxis(0, largest(bins.map((bin) => bin.count)), asNumber, "I/Os"),
  });
  const width = Math.min(0.4, sizes.length / 12);
  series.forEach((one, side) => one.bins.forEach(({ up_to_bytes, count }) => {
    const at = sizes.indexOf(up_to_bytes) + width * (side - 1);
    plot.box(plot.x(at), plot.x(at + width), plot.y(0), plot.y(count), {
      fill: colour(one.hue), "data-series": one.label,
      "data-tip": `${one.label}, up to ${asBytes(up_to_bytes)}: ${asCount(count)}` });
  }));
  return plot.figure;
}

function shapes(device, end) {
  const { spots } = device, sizes = sizeChart(device);
  return spots || sizes ? [heading("Offsets and sizes"), spots && offsetChart(spots, end),
    pair(spots && burstChart(spots.burst), sizes)] : [];
}

function fileTable({ files }) {
  return files.length ? [heading("By file"),
    table(["file", "bios", "read", "written", "of wait", "mean Q2C", "max"],
      files.map(([label, bios, read, written, share, mean, max]) => [[label, "path"], asCount(bios),
        asBytes(read), asBytes(written), `${(100 * share).toFixed(1)}%`, asTime(mean), asTime(max)]))] : [];
}

const lengthOf = (io) => sum(io.legs.map(([, ns]) => ns));
const ownerOf = (io) => `${io.title ?? io.comm} (${io.pid})`;
const legKeys = (ios) => partKeys(ios.flatMap((io) => io.legs.map(([name]) => name)));

// The bar begins at `from` on the x axis, and is cut off at the edges of the plot.
function drawJourney(plot, io, from, row, thickness) {
  const pixel = (ns) => Math.min(Math.max(plot.x(ns), plot.left), plot.right);
  const tip = [`${io.op} ${asBytes(io.bytes)} at sector ${io.sector} of ${io.device}`,
    ...(io.file ? [io.file] : []),
    `by ${ownerOf(io)}, ${asMoment(io.start_ns)} into the trace`, `in all: ${asTime(lengthOf(io))}`,
    ...io.legs.map(([name, ns]) => `${PARTS[name].label}: ${asTime(ns)}`)].join("\n");
  for (const [name, ns] of io.legs) {
    plot.box(pixel(from), pixel(from + ns), plot.y(row) - thickness / 2, plot.y(row) + thickness / 2,
      { fill: colour(PARTS[name].hue), "data-tip": tip });
    from += ns;
  }
}

function companyChart(io) {
  const ios = [io, ...[...io.neighbours].sort((a, b) => a.start_ns - b.start_ns)];
  const plot = newPlot({
    name: "company", left: 200, height: 50 + 14 * ios.length, keys: legKeys(ios),
    title: `On the device meanwhile: ${io.undercounted ? "more than " : ""}${asCount(io.overlapping)}` +
      (io.overlapping > io.neighbours.length ? `, of which ${io.neighbours.length} are shown` : ""),
    x: linearAxis(0, lengthOf(io), asTime, "time since the slow I/O began", { count: 10, exact: true }),
    y: bandAxis(ios.map((one, row) => (row ? ownerOf(one) : "the slow I/O")), "", true),
  });
  ios.forEach((one, row) => drawJourney(plot, one, one.start_ns - io.start_ns, row, 10));
  return plot.figure;
}

function waterfall({ ios, of_jobs }) {
  if (!ios.length) return [];
  const plot = newPlot({
    name: "slowest", left: 200, height: 46 + 20 * ios.length, keys: legKeys(ios),
    title: of_jobs ? "From submit to reap" : "From arrival to completion",
    x: linearAxis(0, lengthOf(ios[0]), asTime, "latency", { count: 8 }),
    y: bandAxis(ios.map((io, row) => `${row + 1}: ${ownerOf(io)}`), "", true),
  });
  ios.forEach((io, row) => drawJourney(plot, io, 0, row, 14));
  return [heading("The slowest I/Os"), plot.figure,
    chooser(ios, (io) => `${ios.indexOf(io) + 1}`, companyChart)];
}

function deviceLine({ name, alias, size_bytes, settings, counts }) {
  const facts = [alias, size_bytes && asBytes(size_bytes),
    settings.scheduler && `scheduler ${settings.scheduler}`,
    settings.nr_requests && `nr_requests ${settings.nr_requests}`, settings.write_cache,
    ...Object.entries(counts).filter(([, n]) => n).map(([what, n]) => `${asCount(n)} ${what.replaceAll("_", " ")}`)];
  return note(`${name}: ${facts.filter((fact) => fact).join(", ")}`);
}

function budgetRows({ budget, synchronous_budget: waited }) {
  return [["synchronous I/O", waited?.all], ["its slowest 1%", waited?.slowest],
    ["all I/O", budget.all], ["slowest 1%", budget.slowest]];
}

// It opens on the device and the heat map of `finding`, if there is one.
function deviceSection(data, finding) {
  const { devices, findings, jobs } = data;
  if (!devices.length) return html("div", {}, distributions(null, jobs));
  const focus = (device) => [finding, ...findings].find((one) => one?.device === device.name);
  return chooser(devices, (device) => device.name, (device) => [deviceLine(device),
    ...overTime(device, data, focus(device)), ...fileTable(device), ...distributions(device, jobs),
    ...shapes(device, data.duration_ns)], devices.find((device) => device.name === finding?.device));
}

function drawRun(data) {
  const { budget, devices, findings } = data;
  originNs = Math.round(data.origin_s * 1e9);
  const section = html("div", {}, deviceSection(data, findings[0]));
  const shower = (finding) => (devices.some((device) => device.name === finding.device) ? () => {
    section.replaceChildren(deviceSection(data, finding));
    section.scrollIntoView();
  } : undefined);
  showPage(data.verdict, data.omitted, trustLine(data),
    findings.map((finding) => findingBox(finding, data.started_unix_ms, shower(finding))),
    budgetChart(`Where the time goes, ${budget.device ? `on ${budget.device}` : "from submit to reap"}`,
      budgetRows(data)),
    ...(data.waits_lead ? [waitSection(data), section] : [section, waitSection(data)]),
    waterfall(data.slowest));
}
