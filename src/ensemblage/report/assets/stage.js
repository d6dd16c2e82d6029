"use strict";
// The 3D view and its controls. Users' names reach the page as text nodes only. NGL never sees
// them: it gets numbers, and they are looked up again when something is pointed at.

const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8ab00", "#55616e"];
const byId = (id) => document.getElementById(id);
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const floats = (text) => new Float32Array(bytes(text).buffer);
const point = (array, index) => Array.from(array.subarray(3 * index, 3 * index + 3));
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
const rgb = (colour) => channels(colour).map((value) => value / 255);
const paletteColour = (index) => PALETTE[index % PALETTE.length];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(background, className = "") {
  const made = element("i", { className });
  made.style.background = background;
  return made;
}

function addCheckbox(name, checked, onChange) {
  const input = element("input", { type: "checkbox", checked, onchange: onChange });
  byId("controls").append(element("label", {}, input, name));
  return input;
}

function addChoice(name, options, onChange) {
  const items = options.map((text) => element("option", {}, text));
  const select = element("select", { onchange: onChange, ariaLabel: name }, ...items);
  byId("controls").append(element("label", {}, name, select));
  return select;
}

function addButton(name, onClick) {
  byId("controls").append(element("button", { type: "button", onclick: onClick }, name));
}

// Build a layer when it is first shown, since most never are.
function layer(build) {
  let made;
  return async (visible) => {
    if (visible) made ??= build();
    (await made)?.setVisibility(visible);
  };
}

function addShape(stage, draw, look = {}) {
  const shape = new NGL.Shape("shape", { sphereDetail: 1, radialSegments: 12 });
  draw(shape);
  const component = stage.addComponentFromObject(shape);
  component.addRepresentation("buffer", look);
  return component;
}

// Turn to the scene's own orientation, and zoom until the points fill the view.
function frame(stage, facing, points, margin) {
  const rows = [0, 1, 2].map((row) => new NGL.Vector3().fromArray(facing, 3 * row));
  if (stage.viewer.width < stage.viewer.height) [rows[0], rows[1]] = [rows[1].negate(), rows[0]];
  const rotation = new NGL.Matrix4().makeBasis(...rows);
  const box = new NGL.Box3();
  for (let index = 0; index < points.length; index += 3) {
    const place = new NGL.Vector3().fromArray(points, index);
    box.expandByPoint(new NGL.Vector3(...rows.map((row) => row.dot(place))));
  }
  const size = box.getSize(new NGL.Vector3()).addScalar(2 * margin);
  const height = Math.max(size.y, (size.x * stage.viewer.height) / stage.viewer.width);
  const distance = height / 2 / Math.tan((stage.getParameters().cameraFov * Math.PI) / 360);
  stage.viewerControls.center(box.getCenter(new NGL.Vector3()).applyMatrix4(rotation));
  stage.viewerControls.rotate(new NGL.Quaternion().setFromRotationMatrix(rotation).invert());
  stage.viewerControls.distance(-(distance + size.z / 4));
}

async function startViewer() {
  const holder = byId("stage");
  if (!document.createElement("canvas").getContext("webgl2")) {
    holder.append(element("p", {}, "This browser has WebGL switched off, and the 3D view needs it."));
    holder.style.height = "auto";
    for (const button of document.querySelectorAll("[data-line]")) button.remove();
    return;
  }
  const scene = JSON.parse(byId("scene").textContent);
  const stage = new NGL.Stage(holder, { backgroundColor: "white", tooltip: false, fogFar: 160, clipDist: 1 });
  new ResizeObserver(() => stage.handleResize()).observe(holder);

  // The wheel scrolls the page past the view, unless the reader has clicked in it.
  let engaged = false;
  holder.addEventListener("pointerdown", () => (engaged = true));
  holder.addEventListener("pointerleave", () => (engaged = false));
  for (const type of ["wheel", "mousewheel"]) {
    holder.addEventListener(type, (event) => engaged || event.stopPropagation(), { capture: true, passive: true });
  }

  const view = await (scene.clusters ? showClusters : showStructure)(stage, scene);
  const name = (picked) => (byId("picked").textContent = (picked && view.nameOf(picked)) ?? "");
  stage.signals.hovered.add(name);
  stage.signals.clicked.add(name);
  addButton("Reset view", view.reset);
  addButton("Save picture", async () => {
    NGL.download(await stage.makeImage({ factor: 3, antialias: true, trim: true }), "view.png");
  });
  view.reset();
  stage.tasks.onZeroOnce(() => (holder.dataset.state = "drawn"));
}
