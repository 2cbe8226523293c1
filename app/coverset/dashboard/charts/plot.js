// Drawing with Plotly, in the page's colours. The library loads when a chart first needs it.

import { fill, h } from "../ui/dom.js";
import { failure } from "../ui/widgets.js";

const CONFIG = { displayModeBar: false, typesetMath: false, showTips: false, doubleClick: false };
const USUAL_HEIGHT = 220;
let loading = null;

function library() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("The chart library did not load. Reload the page."));
    };
    const src = new URL("../plotly.min.js", import.meta.url);
    document.head.append(h("script", { src, onload: () => resolve(window.Plotly), onerror }));
  });
  return loading;
}

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Plotly reads tags and entities in any text. Every text of a user's goes through this. */
export const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function axis({ title, ...own }) {
  const look = { gridcolor: colour("grid"), zeroline: false, fixedrange: true, automargin: true };
  return { ...look, title: { text: title, standoff: 10, font: { size: 12 } }, ...own };
}

function layoutOf({ x, y, marks = [], layout }, { clientWidth, clientHeight }) {
  return {
    width: clientWidth,
    height: clientHeight,
    margin: { l: 8, r: marks.some((mark) => mark.shape.xref === "paper") ? 80 : 16, t: 22, b: 8, pad: 4 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    hoverlabel: { bgcolor: colour("surface"), bordercolor: colour("line"), font: { color: colour("text") } },
    showlegend: false,
    dragmode: false,
    xaxis: axis(x),
    yaxis: axis(y),
    shapes: marks.map((mark) => mark.shape),
    annotations: marks.map((mark) => mark.annotation),
    ...layout,
  };
}

/** A named, dashed line across the chart, at `value` on the axis "x" or "y". */
export function mark(along, value, text) {
  const across = along === "x" ? "y" : "x";
  const place = { [`${along}ref`]: along, [`${across}ref`]: "paper" };
  const ends = { [`${along}0`]: value, [`${along}1`]: value, [`${across}0`]: 0, [`${across}1`]: 1 };
  const anchors = along === "x"
    ? { x: value, y: 1, xanchor: "center", yanchor: "bottom" }
    : { x: 1, y: value, xanchor: "left", yanchor: "middle" };
  return {
    shape: { type: "line", ...place, ...ends, line: { color: colour("text"), width: 1.2, dash: "4px,4px" } },
    annotation: { text, ...place, ...anchors, showarrow: false, font: { color: colour("text") } },
  };
}

/**
 * Returns the element, and `show({description, traces, x, y, height, marks, layout})`.
 * The description stands in for the picture in a screen reader.
 */
export function plot() {
  const canvas = h("div", { role: "img" });
  const element = h("div.plot", canvas);
  let chart = null;

  async function draw() {
    if (!chart || !element.clientWidth) return;
    try {
      const plotly = await library();
      if (!element.clientWidth) return;
      const traces = chart.traces.map((trace) => ({ hoverinfo: trace.hovertext ? "text" : "skip", ...trace }));
      await plotly.react(canvas, traces, layoutOf(chart, element), CONFIG);
    } catch (error) {
      fill(element, failure(error));
    }
  }

  new ResizeObserver(draw).observe(element);
  return {
    element,
    show(newChart) {
      chart = newChart;
      canvas.ariaLabel = chart.description;
      element.style.minHeight = `${chart.height ?? USUAL_HEIGHT}px`;
      draw();
    },
  };
}

/** The element of a chart that never changes. */
export function drawn(chart) {
  const { element, show } = plot();
  show(chart);
  return element;
}
