// A chart over time. uPlot draws on the canvas; the legend is ours, so names in it are text like any other.

import uPlot from "/vendor/uplot/uPlot.esm.js";
import { minute } from "../lib/format.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { Card } from "./shell.js";

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {string} colour
 * @property {(number | null)[]} values One for each step.
 * @property {number | null} overall What the legend shows while no step is pointed at.
 * @property {string} [href]
 */

/**
 * @typedef {object} ChartProps
 * @property {string} title
 * @property {"bars" | "lines" | "logarithmic"} shape Bars are stacked.
 * @property {number[]} starts The start of each step, in seconds.
 * @property {Line[]} lines
 * @property {(value: number | null) => string} format
 * @property {(step: number) => void} [onPick]
 */

const HEIGHT = 190;
// These read well on both the light and the dark background.
export const [BLUE, RED, AMBER, TEAL, GREY] = /** @type {const} */ (["#5b7cf0", "#e5605a", "#e3a030", "#2aa9a0", "#8b93a3"]);
const AXIS = { stroke: "#7c8596", font: "11px Inter, system-ui, sans-serif", ticks: { show: false } };
const GRID = { stroke: "#7c859626", width: 1 };

const POWERS_OF_TEN = Array.from({ length: 19 }, (_, power) => 10 ** power);
/** @type {{scale: uPlot.Scale, axis: uPlot.Axis}} */
const LINEAR = {
  scale: { range: (_, _min, max) => [0, (max || 1) * 1.1] },
  axis: { incrs: POWERS_OF_TEN.flatMap((power) => [power, 2 * power, 5 * power]) },
};
/**
 * One timeout would flatten every other latency on a linear scale. This one is uPlot's arcsinh, which also has a zero.
 * @type {{scale: uPlot.Scale, axis: uPlot.Axis}}
 */
const LOGARITHMIC = {
  scale: { distr: 4, range: (_, _min, max) => [0, (max || 1) * 2] },
  axis: { splits: (_, _axis, _min, max) => POWERS_OF_TEN.filter((power) => power <= max), filter: (_, splits) => splits },
};

/** @param {ChartProps} props */
export function Chart(props) {
  const { title, starts, lines, format } = props;
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const [step, setStep] = useState(/** @type {number | null} */ (null));
  useLayoutEffect(() => (box.current ? draw(box.current, props, setStep) : undefined), [starts, lines]);

  const start = step === null ? undefined : starts[step];
  return html`
    <${Card} title=${title} aside=${start && html`<span class="muted">From ${minute(start * 1000)}</span>`}>
      <div class=${props.onPick ? "chart clickable" : "chart"} ref=${box} role="img" aria-label="${title} over time"></div>
      <ul class="legend">
        ${lines.length === 0 && html`<li class="muted">None in this period</li>`}
        ${lines.map(({ label, colour, values, overall, href }) => html`
          <li>
            <i style=${{ background: colour }}></i>
            ${href ? html`<a class="plain" href=${href}>${label}</a>` : label}
            <b>${format(step === null ? overall : (values[step] ?? null))}</b>
          </li>`)}
      </ul>
    <//>`;
}

/**
 * @param {HTMLElement} box
 * @param {ChartProps} props
 * @param {(step: number | null) => void} onPoint
 */
function draw(box, props, onPoint) {
  // Each stacked bar reaches down to zero, so the tallest is painted first.
  const lines = props.shape === "bars" ? stack(props.lines).reverse() : props.lines;
  const hooks = { setCursor: [(/** @type {uPlot} */ plot) => onPoint(plot.cursor.idx ?? null)] };
  const plot = new uPlot({ ...options(props, lines), width: box.clientWidth, hooks }, [props.starts, ...lines.map((line) => line.values)], box);
  plot.over.addEventListener("click", () => plot.cursor.idx != null && props.onPick?.(plot.cursor.idx));
  const resizing = new ResizeObserver(() => plot.setSize({ width: box.clientWidth, height: HEIGHT }));
  resizing.observe(box);
  return () => {
    resizing.disconnect();
    plot.destroy();
  };
}

/** @param {Line[]} lines */
function stack(lines) {
  /** @type {number[]} */
  let below = [];
  return lines.map((line) => {
    below = line.values.map((value, step) => (value ?? 0) + (below[step] ?? 0));
    return { ...line, values: below };
  });
}

/**
 * @param {ChartProps} props
 * @param {Line[]} lines
 * @returns {Omit<uPlot.Options, "width">}
 */
function options({ shape, starts: [first = 0, second = 0], format }, lines) {
  const margin = (second - first) / 2;
  const { scale, axis } = shape === "logarithmic" ? LOGARITHMIC : LINEAR;
  return {
    height: HEIGHT,
    padding: [12, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    scales: { x: { range: (_, min, max) => [min - margin, max + margin] }, y: scale },
    axes: [
      { ...AXIS, grid: { show: false }, size: 28, space: 70, values: (_, times) => times.map(timeLabel) },
      { ...AXIS, grid: GRID, size: 64, values: (_, values) => values.map(format), ...axis },
    ],
    series: [{}, ...lines.map(({ colour }) => (shape === "bars" ? bars : stroke)(colour))],
  };
}

/** @param {string} colour */
function bars(colour) {
  return { fill: colour, width: 0, points: { show: false }, paths: uPlot.paths.bars?.({ size: [0.75, 24] }) };
}

/**
 * The points show a step that has empty ones on both sides.
 * @param {string} colour
 */
function stroke(colour) {
  return { stroke: colour, width: 1.5, points: { show: true, size: 3, fill: colour } };
}

/** @param {number} seconds */
function timeLabel(seconds) {
  const time = new Date(seconds * 1000);
  if (time.getHours() + time.getMinutes() === 0) return time.toLocaleDateString(undefined, { month: "short", day: "numeric" });
  return time.toTimeString().slice(0, 5);
}
