// Models of a molecule: sausage, ensemble, first model, ellipsoids and suspect distances.

const VIRIDIS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];
const [OUTLIER, VIOLATED] = ["#d55e00", "#1c2530"];
const CHAINS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// Give NGL some atoms as a PDB file, in which chains and residues are renumbered.
function loadAtoms(stage, scene, atoms, models, widths) {
  const fixed = (value, width, digits) => value.toFixed(digits).slice(0, width).padStart(width);
  const lines = models.flatMap((place, model) => [
    `MODEL     ${String(model + 1).padStart(4)}`,
    ...atoms.map((atom, index) => {
      const [name, symbol, residue] = scene.atoms[atom];
      const [, code, chain] = scene.residues[residue];
      const padded = name.length < 4 && symbol.length < 2 ? ` ${name}` : name;
      return (
        `ATOM  ${fixed((index + 1) % 100000, 5, 0)} ${padded.padEnd(4).slice(0, 4)} ` +
        `${(widths ? "ALA" : code).slice(0, 3).padStart(3)} ${CHAINS[chain % CHAINS.length]}` +
        `${fixed((residue + 1) % 10000, 4, 0)}    ` +
        place(atom, index).map((value) => fixed(value, 8, 3)).join("") +
        `  1.00${fixed(widths?.[index] ?? 0, 6, 3)}          ${symbol.padStart(2)}`
      );
    }),
    "ENDMDL",
  ]);
  return stage.loadFile(new Blob([lines.join("\n")]), { ext: "pdb" }).then((component) => {
    component.sceneAtom = (index) => atoms[index % atoms.length];
    return component;
  });
}

function spreadScale(spread) {
  // A free tail must not use up the colours.
  const sorted = spread.toSorted();
  const top = Number(Math.min(sorted.at(-1), 4 * sorted[sorted.length >> 1]).toPrecision(2)) || 1;
  const colours = VIRIDIS.map(channels);
  const scheme = NGL.ColormakerRegistry.addScheme(function () {
    this.atomColor = (atom) => {
      const place = Math.min(atom.bfactor / top, 0.999) * (colours.length - 1);
      const [low, high] = colours.slice(Math.floor(place));
      return low.reduce((sum, value, at) => 256 * sum + Math.round(value + (high[at] - value) * (place % 1)), 0);
    };
  });
  const bar = swatch(`linear-gradient(to right, ${VIRIDIS})`, "scale");
  const words = `${top} Å${sorted.at(-1) > top ? " or more" : ""}`;
  return { scheme, key: element("span", {}, "Spread: 0", bar, words) };
}

async function showStructure(stage, scene) {
  const models = scene.models.map(floats);
  const all = scene.atoms.map((_, index) => index);
  const heavy = all.filter((atom) => scene.atoms[atom][1] !== "H");
  const placed = (model) => (atom) => point(model, atom);
  const chains = NGL.ColormakerRegistry.addScheme(function () {
    this.atomColor = (atom) => parseInt(paletteColour(CHAINS.indexOf(atom.chainname)).slice(1), 16);
  });
  const sticks = { color: "element", colorValue: "#9aa5b1", radius: 0.13 };
  const spread = scene.sausage && floats(scene.sausage.spread);
  const scale = spread && spreadScale(spread);
  const radii = spread?.map((value) => Math.min(value, scene.sausage.widest));
  const sausage = { radiusType: "data", radiusData: { ...radii }, radiusScale: 1, color: scale?.scheme };
  const chainOf = (scene.sausage?.atoms ?? []).map((atom) => scene.residues[scene.atoms[atom][2]][2]);
  const chainEnds = [...chainOf.keys()].filter((at) => chainOf[at - 1] !== chainOf[at + 1]); // To round off.
  const once = (make) => { let made; return () => (made ??= make()); };
  const first = once(() => loadAtoms(stage, scene, all, [placed(models[0])]).then((model) => {
    model.structure.eachResidue((residue) => (residue.sstruc = scene.secondary[scene.atoms[residue.atomOffset][2]]));
    return model;
  }));
  const ensemble = once(() => loadAtoms(stage, scene, heavy, models.map(placed)));
  const shown = (component, type, look) => layer(async () => (await component()).addRepresentation(type, look));
  const mean = once(() => {
    const places = floats(scene.sausage.mean);
    return loadAtoms(stage, scene, scene.sausage.atoms, [(_, index) => point(places, index)], spread);
  });
  const ends = (line) => line.atoms.map(placed(models[0]));
  function residuesOf(lines) {
    const residues = new Set(lines.flatMap((line) => line.atoms.map((atom) => scene.atoms[atom][2])));
    return `@${all.filter((atom) => residues.has(scene.atoms[atom][2]))}`;
  }
  const sideChains = "(sidechainAttached or not polymer) and not _H";

  const boxes = {};
  const on = (name) => Boolean(boxes[name]?.checked);
  const layers = [
    [() => on("Sausage"), shown(mean, "tube", { ...sausage, quality: "high" })],
    [() => on("Sausage"), shown(mean, "spacefill", { ...sausage, sele: `@${chainEnds}` })],
    [() => on("Ensemble"), shown(ensemble, "tube", { radiusType: "size", radiusSize: 0.07, radiusScale: 1, color: chains, quality: "medium" })],
    [() => on("Ensemble") && on("Side chains"), shown(ensemble, "line", { sele: sideChains, color: "element", colorValue: "#7b8794", linewidth: 1 })],
    [() => on("Cartoon"), shown(first, "cartoon", { color: chains, quality: "high" })],
    [() => on("Cartoon") || on("Sausage"), shown(first, "spacefill", { sele: "ion", radiusScale: 0.6 })],
    [() => !on("Ensemble") && on("Side chains"), shown(first, "licorice", { sele: sideChains, ...sticks })],
    [() => on("Ellipsoids"), shown(first, "licorice", { sele: "not _H", ...sticks, radius: 0.04 })],
    [() => on("Suspect distances"), shown(first, "licorice", { sele: residuesOf(scene.lines), ...sticks, radius: 0.07 })],
    [() => on("Ellipsoids"), layer(() => addShape(stage, (shape) => {
      const [centres, axes] = [scene.ellipsoids.centres, scene.ellipsoids.axes].map(floats);
      for (let atom = 0; atom < centres.length / 3; atom++) {
        const [least, middle, most] = [0, 1, 2].map((axis) => point(axes, 3 * atom + axis));
        shape.addEllipsoid(point(centres, atom), rgb(PALETTE[4]), Math.hypot(...least), most, middle);
      }
    }))],
    [() => on("Suspect distances"), layer(() => addShape(stage, (shape) => {
      scene.lines.forEach((line, index) => {
        shape.addCylinder(...ends(line), rgb(line.outlier ? OUTLIER : VIOLATED), line.outlier ? 0.2 : 0.09, `${index}`);
      });
    }))],
  ];

  function update() {
    const kinds = [[true, OUTLIER, "Probable outlier (thick)"], [false, VIOLATED, "Suspect distance"]];
    const present = kinds.filter(([outlier]) => on("Suspect distances") && scene.lines.some((line) => line.outlier === outlier));
    const keys = present.map(([, colour, name]) => element("span", {}, swatch(colour), name));
    if (scene.chains.length > 1 && (on("Ensemble") || on("Cartoon"))) {
      keys.push(...scene.chains.map((name, at) => element("span", {}, swatch(paletteColour(at)), `Chain ${name}`)));
    }
    byId("key").replaceChildren(...(on("Sausage") ? [scale.key] : []), ...keys);
    return Promise.all(layers.map(([wanted, show]) => show(wanted())));
  }

  for (const [name, offered, checked] of [
    ["Sausage", spread, true],
    ["Ensemble", models.length > 1, false],
    ["Cartoon", true, !spread],
    ["Side chains", true, false],
    ["Ellipsoids", scene.ellipsoids, false],
    ["Suspect distances", scene.lines.length, false],
  ]) {
    if (offered) boxes[name] = addCheckbox(name, checked, update);
  }
  await update();

  let unfocus = () => {};
  async function focus(index) {
    const line = scene.lines[index];
    const model = await first();
    unfocus();
    const detail = model.addRepresentation("licorice", { sele: residuesOf([line]), ...sticks });
    const rod = addShape(stage, (shape) => shape.addCylinder(...ends(line), rgb(OUTLIER), 0.21, `${index}`));
    const words = element("span", {}, swatch(OUTLIER), line.label);
    unfocus = () => {
      model.removeRepresentation(detail);
      stage.removeComponent(rod);
      words.remove();
      unfocus = () => {};
    };
    byId("key").append(words);
    stage.viewerControls.center(new NGL.Vector3(...ends(line)[0]).lerp(new NGL.Vector3(...ends(line)[1]), 0.5));
    stage.viewerControls.distance(-22);
    byId("viewer").scrollIntoView();
  }
  for (const button of document.querySelectorAll("[data-line]")) {
    button.addEventListener("click", () => focus(button.dataset.line));
  }

  return {
    reset() {
      unfocus();
      const framed = models.slice(0, on("Ensemble") ? undefined : 1);
      const points = framed.flatMap((model) => scene.trace.flatMap(placed(model)));
      frame(stage, scene.facing, on("Sausage") && !on("Ensemble") ? floats(scene.sausage.mean) : points, 3);
    },
    nameOf(picked) {
      if (picked.cylinder) return scene.lines[picked.cylinder.name].label;
      const atom = picked.atom ?? picked.closestBondAtom;
      if (!atom) return "";
      const [name, , residue] = scene.atoms[picked.component.sceneAtom(atom.index)];
      const label = scene.residues[residue][0];
      return atom.bfactor ? `${label}, spread ${atom.bfactor.toFixed(2)} Å` : `${label} ${name}`;
    },
  };
}
