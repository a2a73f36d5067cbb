// Bar and line charts. Positions are percentages, so a chart fits any width while its text keeps its size.

import { h, svg } from "./dom.js";
import { asText, clip, quantity } from "./format.js";

const MOST_LABELS = 9;
const MOST_POINTS = 60;

/** Round steps that cover the values. Bars start at zero, since their length is what is read. */
function scaleOf(values, fromZero) {
  const low = values.reduce((a, b) => Math.min(a, b), fromZero ? 0 : Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), fromZero ? 0 : -Infinity);
  const rough = Math.max(high / 4 - low / 4 || Math.abs(high) / 4 || 1, Math.abs(high) * 1e-9, 1e-300);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  const steps = Math.max(1, Math.ceil(high / step) - first);
  const ticks = Array.from({ length: steps + 1 }, (_, index) => (first + index) * step);
  return { ticks, y: (value) => 100 * (1 - (value / step - first) / steps) };
}

const percent = (value) => `${value.toFixed(2)}%`;

function bars(points, { y }) {
  const width = Math.min(62 / points.length, 22);
  return points.flatMap(({ x, value, short, tip }) => {
    const [top, bottom] = [y(Math.max(value, 0)), y(Math.min(value, 0))];
    const box = {
      x: percent(x - width / 2),
      y: percent(top),
      width: percent(width),
      height: percent(bottom - top),
      rx: 3,
    };
    const label = points.length <= 6 && svg("text.value", { x: percent(x), y: percent(top), dy: -5 }, short);
    return [svg("rect.bar", box, svg("title", tip)), label];
  });
}

function line(points, { y }) {
  const path = points.map(({ x, value }) => `${x},${y(value)}`).join(" ");
  const dot = ({ x, value, tip }) =>
    svg("circle.dot", { cx: percent(x), cy: percent(y(value)), r: 3 }, svg("title", tip));
  return [
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("polygon.area", { points: `${points[0].x},100 ${path} ${points.at(-1).x},100` }),
      svg("polyline.line", { points: path }),
    ),
    ...(points.length <= MOST_POINTS ? points.map(dot) : []),
  ];
}

export function chart({ kind, labels, values, unit }) {
  const scale = scaleOf(values, kind === "bar");
  const points = values.map((value, index) => {
    const label = asText(labels[index]);
    const x = (100 * (index + 0.5)) / values.length;
    return { x, value, label, short: quantity(value, unit, true), tip: `${label}: ${quantity(value, unit)}` };
  });
  const grid = scale.ticks.flatMap((tick) => {
    const y = percent(scale.y(tick));
    return [
      svg("line.grid", { x2: "100%", y1: y, y2: y }),
      svg("text.tick", { x: -8, y, dy: 4 }, quantity(tick, unit, true)),
    ];
  });
  const every = Math.ceil(points.length / MOST_LABELS);
  const names = points.filter((_, index) => index % every === 0).map(({ label }) => h("span", { title: label }, label));
  const axis = h("div.axis", { "aria-hidden": "true" }, names);
  axis.style.setProperty("--width", percent((100 * every) / points.length));
  axis.style.setProperty("--shift", percent((-50 * (every - 1)) / points.length));
  const label = clip(points.map(({ tip }) => tip).join(", "), 1000);
  return h(
    "div.chart",
    svg("svg.plot", { role: "img", "aria-label": label }, grid, (kind === "bar" ? bars : line)(points, scale)),
    axis,
  );
}
