// Gives every Plotly chart's toolbar an SVG and a PNG button, in place of Plotly's camera.
(() => {
  if (window.savedSaving) return;
  window.savedSaving = true;

  function save(chart, format) {
    const layout = structuredClone(chart.layout), { width, height } = chart._fullLayout;
    const title = layout.meta?.title, heading = title ? 56 : 0;
    if (title) {
      layout.title = { text: `<b>${title}</b>`, font: { size: 18 }, xref: "container", x: 0.01, y: 1, yanchor: "top", pad: { t: 16 } };
      layout.margin = { ...layout.margin, t: chart._fullLayout._size.t + heading };
    }
    // The page's own font does not go with the file, so the labels are laid out in one that does.
    layout.font = { ...layout.font, family: "Arial, sans-serif" };
    const filename = (title ?? "figure").toLowerCase().replace(/\W+/g, "-");
    const options = { format, filename, width, height: height + heading, scale: format === "png" ? 3 : 1 };
    Plotly.downloadImage({ data: chart.data, layout }, options);
  }

  function addButtons(event) {
    const chart = event.target.closest?.(".js-plotly-plot"), bar = chart?.querySelector(".modebar");
    if (!bar || bar.querySelector(".saving")) return;
    bar.querySelector('[data-title^="Download plot"]')?.remove();
    const group = Object.assign(document.createElement("div"), { className: "modebar-group saving" });
    for (const format of ["svg", "png"]) {
      const button = Object.assign(document.createElement("button"), { className: "modebar-btn", textContent: format.toUpperCase() });
      button.ariaLabel = `Save as ${format.toUpperCase()}`;
      button.style.cssText = "font: 600 11px sans-serif; color: #8a919e; vertical-align: top";
      button.onclick = () => save(chart, format);
      group.append(button);
    }
    bar.prepend(group);
  }

  for (const type of ["mouseover", "focusin"]) document.addEventListener(type, addButtons);
})();
