// Clusters of models: the centre, some members, and localisation densities.

const LONGEST_BOND = 4.5; // Å between beads that are drawn joined, beyond their radii.
const [MET, BROKEN] = ["#1c2530", "#d55e00"];

async function showClusters(stage, scene) {
  const radii = floats(scene.radii);
  const mapNames = scene.clusters[0].maps.map((map) => map.name);
  // Beads take the colour of their map, and are grey if they have none.
  const beadColour = (bead) => rgb(scene.mapOf[bead] < 0 ? "#9aa5b1" : paletteColour(scene.mapOf[bead]));

  function* bonds(model) {
    for (let bead = 1; bead < radii.length; bead++) {
      const [a, b] = [point(model, bead - 1), point(model, bead)];
      const reach = LONGEST_BOND + radii[bead - 1] + radii[bead];
      const near = Math.hypot(...a.map((value, axis) => value - b[axis])) < reach;
      if (near && scene.moleculeOf[bead - 1] === scene.moleculeOf[bead]) yield [bead, a, b];
    }
  }

  function centre(cluster, full) {
    return addShape(stage, (shape) => {
      const model = floats(cluster.centre);
      radii.forEach((radius, bead) => shape.addSphere(point(model, bead), beadColour(bead), full ? radius || 1.9 : 0.45, `${bead}`));
      if (!full) for (const [bead, a, b] of bonds(model)) shape.addCylinder(a, b, beadColour(bead), 0.45, `${bead}`);
    });
  }

  function members(cluster) {
    return addShape(stage, (shape) => {
      for (const model of cluster.members.map(floats)) {
        const joined = new Set();
        for (const [bead, a, b] of bonds(model)) {
          shape.addCylinder(a, b, beadColour(bead), 0.12, `${bead}`);
          joined.add(bead).add(bead - 1);
        }
        radii.forEach((_, bead) => joined.has(bead) || shape.addSphere(point(model, bead), beadColour(bead), 0.3, `${bead}`));
      }
    });
  }

  function links(cluster) {
    const model = floats(cluster.centre);
    const component = addShape(stage, (shape) => {
      cluster.links.forEach(({ beads, met }, index) => {
        shape.addCylinder(...beads.map((bead) => point(model, bead)), rgb(met ? MET : BROKEN), met ? 0.55 : 0.9, `${index}`);
      });
    });
    return Object.assign(component, { links: cluster.links });
  }

  // The surface of a mix of the two samples' maps.
  function surface(map, shares, look) {
    let made, top, level;
    return (visible, contour) => {
      if (visible && !made) {
        const [a, b] = map.samples.map(bytes);
        const values = Float32Array.from(a, (value, index) => shares[0] * value + shares[1] * b[index]);
        const volume = new NGL.Volume("map", "", values, ...map.shape);
        volume.setMatrix(new NGL.Matrix4().makeScale(map.voxel, map.voxel, map.voxel).setPosition(...map.origin));
        [top, level] = [volume.max, contour];
        const component = stage.addComponentFromObject(volume);
        component.mapName = map.name;
        made = component.addRepresentation("surface", { isolevelType: "value", isolevel: level * top, useWorker: false, smooth: 2, ...look });
      }
      if (visible && contour !== level) made.setParameters({ isolevel: (level = contour) * top });
      made?.setVisibility(visible);
    };
  }

  const views = scene.clusters.map((cluster) => ({
    trace: layer(() => centre(cluster, false)),
    beads: layer(() => centre(cluster, true)),
    members: layer(() => members(cluster)),
    links: layer(() => links(cluster)),
    maps: cluster.maps.map((map, at) => ({
      pooled: surface(map, cluster.sizes, { color: paletteColour(at), opacity: 0.45, opaqueBack: false, depthWrite: false }),
      a: surface(map, [1, 0], { color: PALETTE[1] }),
      b: surface(map, [0, 1], { color: PALETTE[0] }),
    })),
  }));

  function update() {
    const share = contour.value / 100;
    reading.textContent = `${contour.value}%`;
    const [a, b] = ["Sample A", "Sample B"].map((name) => [name, "A against B"].includes(densities.value));
    const apart = a || b;
    samplesKey.hidden = !apart;
    linksKey.hidden = !showLinks?.checked;
    for (const each of swatches) each.hidden = apart;
    const changes = views.flatMap((view, index) => {
      const here = index === which.selectedIndex;
      view.maps.forEach((map, at) => {
        const wanted = here && mapBoxes[at].checked;
        map.pooled(wanted && densities.value === "Both samples", share);
        map.a(wanted && a, share);
        map.b(wanted && b, share);
      });
      return [view.trace(here && model.value === "Trace"), view.beads(here && model.value === "Beads"), view.members(here && showMembers?.checked === true), view.links(here && showLinks?.checked === true)];
    });
    return Promise.all(changes);
  }

  const titles = scene.clusters.map(({ sizes }, index) => `${index} (${(sizes[0] + sizes[1]).toLocaleString("en")} models)`);
  const which = addChoice("Cluster", titles, update);
  const densities = addChoice("Densities", ["Both samples", "A against B", "Sample A", "Sample B", "None"], update);
  const contour = element("input", { type: "range", min: 5, max: 90, value: 33, oninput: update, ariaLabel: "Contour" });
  const reading = element("span", {});
  byId("controls").append(element("label", {}, "Contour", contour, reading));
  const model = addChoice("Centre", ["Trace", "Beads", "None"], update);
  const showMembers = scene.clusters[0].members.length ? addCheckbox("Members", false, update) : undefined;
  const showLinks = scene.clusters[0].links.length ? addCheckbox("Cross-links", true, update) : undefined;
  const linksKey = element("span", {}, swatch(MET), "Link mostly met ", swatch(BROKEN), "Mostly violated (thick)");
  const mapBoxes = mapNames.map(() => element("input", { type: "checkbox", checked: true, onchange: update }));
  const swatches = mapNames.map((_, at) => element("span", {}, swatch(paletteColour(at))));
  const samplesKey = element("span", {}, swatch(PALETTE[1]), "Sample A ", swatch(PALETTE[0]), "Sample B");
  byId("key").append(...mapNames.map((name, at) => element("label", {}, mapBoxes[at], swatches[at], name)), samplesKey, linksKey);
  await update();

  return {
    reset() {
      const cluster = scene.clusters[which.selectedIndex];
      frame(stage, scene.facing, floats(cluster.centre), 2 + cluster.maps[0].voxel);
    },
    nameOf(picked) {
      if (picked.component?.links) return picked.component.links[picked.cylinder.name].label;
      const bead = (picked.sphere ?? picked.cylinder)?.name;
      return bead ? `${scene.molecules[scene.moleculeOf[bead]]} ${scene.residueOf[bead]}` : picked.component?.mapName;
    },
  };
}
