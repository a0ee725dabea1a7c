// SPDX-License-Identifier: GPL-2.0-or-later
// The pages of `iolat diff` and `iolat sweep`.

const SIDES = [{ label: "before", hue: "blue", dash: "7 3" }, { label: "after", hue: "orange" }];
const STATISTICS = { mean_ns: "mean", p50_ns: "p50", p90_ns: "p90", p99_ns: "p99", p999_ns: "p99.9" };

const pairName = ([before, after]) =>
  (before.name === after.name ? after.name : `${before.name} → ${after.name}`);

function differenceTable(title, items) {
  return items.length ? [heading(title), table(["", "before", "after"], items.map((item) =>
    [`${item.where ?? ""} ${item.name}`, item.before, item.after]))] : [];
}

function measureTable({ kind, before, after, op, iops, phases }) {
  const cell = (change, format) => [SIDES
    .map(({ label }) => (change[label] === null ? null : (change.over_all ?? change)[label]))
    .map((value) => (value === null ? "–" : format(value))).join(" → ") +
    ({ worse: " ▲", better: " ▼" }[change.moved] ?? ""), change.moved];
  const name = pairName([{ name: before }, { name: after }]);
  return [note(`${kind} ${name}, ${op}: ${asNumber(iops.before)} → ${asNumber(iops.after)} IOPS`),
    table(["", ...Object.values(STATISTICS)], Object.entries(phases).map(([phase, row]) =>
      [HEAT_PHASES[phase] ?? phase, ...Object.keys(STATISTICS).map((key) => cell(row[key], asTime))]))];
}

function overlaidCurves(owners, phases) {
  return chooser(activeOps(owners), (op) => op, (op) => phases.map((phase) =>
    distributionCharts(`${HEAT_PHASES[phase] ?? phase} of ${op}`,
      SIDES.map((side, index) => ({ ...side, stat: owners[index].curves[op]?.[phase] })))));
}

function overlaidDevice(devices) {
  const sides = (values) => SIDES.map((side, index) => ({ ...side,
    until: devices[index].series.until_ns, values: values(devices[index].series) }));
  const requests = ({ until_ns, ops }) => perSecond(until_ns,
    until_ns.map((_, slice) => sum(Object.values(ops).map((op) => op.requests[slice]))));
  const budgets = [["all I/O", "all"], ["slowest 1%", "slowest"]].flatMap(([label, key]) =>
    SIDES.map((side, index) => [`${label}, ${side.label}`, devices[index].budget?.[key]]));
  const timed = devices.every((device) => device.series);
  return [budgetChart(`Where the time goes on ${pairName(devices)}`, budgets),
    overlaidCurves(devices, ["q2c", "d2c", "i2c"]),
    timed && timeChart("iops", "IOPS", "I/Os a second", asNumber, sides(requests)),
    timed && timeChart("depth", "In flight", "requests", asNumber,
      sides((series) => series.in_flight), { xTitle: "time into the trace" })];
}

function drawDiff(data) {
  const runs = SIDES.map(({ label }) => {
    const { file, kernel, duration_ns, exact } = data[label];
    return note(`${label}: ${file}, ${asTime(duration_ns)}${kernel ? `, kernel ${kernel}` : ""}` +
      (exact ? "" : ", NOT exact"));
  });
  const devices = data.devices.filter((both) => activeOps(both).length);
  showPage(data.verdict.summary, data.omitted, runs,
    differenceTable("Settings that changed", data.settings),
    differenceTable("How the loads differ", data.load),
    devices.length && [heading("Both runs"), chooser(devices, pairName, overlaidDevice)],
    data.jobs.length && [heading("Jobs"),
      chooser(data.jobs, pairName, (jobs) => overlaidCurves(jobs, ["lat"]))],
    data.measures.length && [heading("What moved: ▲ slower, ▼ faster. Parts are taken over all I/Os"), ...data.measures.flatMap(measureTable)]);
}

// Points of [outstanding, IOPS] along the fitted model, as far as was measured.
function modelPoints({ model, points }) {
  if (!model) return [];
  const [first, last] = [points[0].outstanding, points.at(-1).outstanding];
  return Array.from({ length: 65 }, (_, step) => first * (last / first) ** (step / 64)).map((n) =>
    [n, 1e9 * n / (n * model.t_issue_ns + model.t_delay_ns + n * (n - 1) / 2 * model.t_move_ns)]);
}

const asValue = (varies, value) => (varies === "bs" ? asBytes(value) : `${value}`);

function pointTip(varies, curve, point) {
  return [`${curve.label} ${varies}=${asValue(varies, point.value)}`.trim(),
    `${asNumber(point.iops)} IOPS, ${asBytes(point.bytes_per_s)}/s`,
    `mean lat ${asTime(point.lat_mean_ns)}`].join("\n");
}

const isKnee = (curve, point) => point.value === curve.knee && !curve.still_rising && !curve.drifted;
const isName = (varies) => varies === "scheduler" || varies === "rw";
const kneeWord = (varies) => (isName(varies) || varies === "rwmixread" ? "best" : "knee");

function latencyChart(varies, curves, keys) {
  const measured = (curve) => curve.points.filter((point) => point.lat_mean_ns);
  const fitted = curves.map((curve) => modelPoints(curve).map(([n, iops]) => [iops, 1e9 * n / iops]));
  const all = [...curves.flatMap(measured).map((p) => [p.iops, p.lat_mean_ns]), ...fitted.flat()];
  if (!all.length) return null;
  const plot = newPlot({
    name: "sweep", title: "Latency against IOPS", height: 340,
    keys: [...keys, ...(fitted.flat().length ? [{ label: "fitted model", hue: "grey", line: true }] : [])],
    x: linearAxis(0, 1.05 * largest(all.map(([iops]) => iops)), asNumber, "I/Os a second", { count: 8 }),
    y: logAxis(smallest(all.map(([, ns]) => ns)), largest(all.map(([, ns]) => ns)), asTime, "mean lat"),
  });
  curves.forEach((curve, index) => {
    plot.line(fitted[index], { hue: curve.hue, label: "model", dash: curve.model?.fits ? undefined : "2 4" });
    for (const point of measured(curve)) {
      plot.dot(point.iops, point.lat_mean_ns, curve, pointTip(varies, curve, point),
        isKnee(curve, point) ? 7 : 4);
      plot.add("text", { x: plot.x(point.iops) + 9, y: plot.y(point.lat_mean_ns) + 12 },
        asValue(varies, point.value));
    }
  });
  return plot.figure;
}

function throughputChart(varies, curves, keys) {
  const [key, format, unit] = varies === "bs"
    ? ["bytes_per_s", asBytes, "a second"] : ["iops", asNumber, "I/Os a second"];
  const plot = newPlot({
    name: "throughput", title: `Throughput by ${varies}`, keys,
    x: bandAxis(curves[0].points.map((point) => asValue(varies, point.value)), varies),
    y: linearAxis(0, largest(curves.flatMap((curve) => curve.points.map((p) => p[key]))), format, unit),
  });
  for (const curve of curves) {
    if (!isName(varies)) plot.line(curve.points.map((point, at) => [at, point[key]]), curve);
    curve.points.forEach((point, at) => plot.dot(at, point[key], curve,
      pointTip(varies, curve, point), isKnee(curve, point) ? 7 : 4));
  }
  return plot.figure;
}

function curveTable(varies, curve) {
  const { model } = curve, time = (ns) => (ns === null ? "–" : asTime(ns));
  const mark = ` (${kneeWord(varies)})`;
  return [heading(curve.label || "The points"),
    table([varies, "IOPS", "a second", "lat", "Q2G", "queued", "D2C", "Q2C p99", "in flight", "finding"],
      curve.points.map((p) => [asValue(varies, p.value) + (isKnee(curve, p) ? mark : ""),
        asNumber(p.iops), asBytes(p.bytes_per_s), time(p.lat_mean_ns), time(p.q2g_mean_ns),
        time(p.queued_mean_ns), time(p.d2c_mean_ns), time(p.q2c_p99_ns),
        p.in_flight_mean?.toFixed(2) ?? "–", `${p.finding ?? ""}${p.exact ? "" : " (loss)"}`])),
    model && html("p", { class: model.fits ? "note" : "alert" },
      `${model.fits ? "The model fits" : "The model does not fit"}: T_issue ${asTime(model.t_issue_ns)}, ` +
      `T_delay ${asTime(model.t_delay_ns)}, T_move ${asTime(model.t_move_ns)}; ` +
      `error ${asPercent(model.rms_error)} RMS, ${asPercent(model.worst_error)} at worst.`)];
}

function repeatNote(first, repeat, drifted) {
  const figures = (point) => `${asNumber(point.iops)} IOPS at ${asTime(point.lat_mean_ns ?? 0)}`;
  return html("p", { class: drifted ? "alert" : "note" },
    `Run again at the end, the first point gave ${figures(repeat)}; at first, ${figures(first)}.` +
    (drifted ? " The speed changed during the sweep, so no point is marked." : ""));
}

function drawSweep({ varies, complete, repeat, drifted, curves: plain }) {
  const curves = plain.map((curve, index) => ({ ...curve, drifted, hue: HUES[index % HUES.length],
    dash: DASHES[index % DASHES.length],
    label: Object.entries(curve.settings).map(([key, v]) => `${key}=${asValue(key, v)}`).join(" ") }));
  const keys = curves.filter((curve) => curve.label);
  showPage(`A sweep of ${varies}`, 0,
    !complete && html("p", { class: "alert" }, "The sweep stopped before its last point."),
    repeat && repeatNote(curves[0].points[0], repeat, drifted),
    !drifted && note(`A large dot marks the ${kneeWord(varies)}.`),
    curves.length && [latencyChart(varies, curves, keys), throughputChart(varies, curves, keys)],
    curves.flatMap((curve) => curveTable(varies, curve)));
}
