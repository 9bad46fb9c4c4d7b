// Plays the frames that some Plotly charts carry, in step. See pages/learn_sections/film.py.
async function playFilm(keys, captions, milliseconds, playNumber) {
  const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));
  const charts = () => keys.map((key) => document.querySelector(`.st-key-${key} .js-plotly-plot`));
  const hasFilm = (chart) => chart?._transitionData?._frames?.length === captions.length;
  const isWanted = () => window.savedFilm === playNumber && document.querySelector(".st-key-hidden-film");
  const atOnce = { frame: { duration: 0, redraw: true }, transition: { duration: 0 }, mode: "immediate" };

  window.savedFilm = playNumber;
  while (isWanted() && !charts().every(hasFilm)) await pause(50);
  const caption = Object.assign(document.createElement("p"), { className: "film-caption" });
  if (isWanted()) charts()[0].append(caption);
  for (let at = 0; at < captions.length && isWanted(); at++) {
    const frameOf = (chart) => [chart._transitionData._frames[at]];
    await Promise.allSettled(charts().map((chart) => Plotly.animate(chart, frameOf(chart), atOnce)));
    caption.textContent = captions[at];
    await pause(milliseconds);
  }
  caption.remove();
}
