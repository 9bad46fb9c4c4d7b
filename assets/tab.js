// Runs once in each browser tab. See pages/common/services.py.
function keepSavedTab(visitor, tab) {
  const cookie = (name, value, seconds = 30 * 86400) =>
    (document.cookie = `${name}=${value}; path=/; max-age=${seconds}; samesite=strict`);
  window.savedTab = tab;
  if (window.savedIsWatching) return;
  window.savedIsWatching = true;
  cookie("saved_visitor", visitor);

  // A tab that is reloaded or closed hands its name, and so its jobs, to the next that opens.
  cookie("saved_tab", "", 0);
  addEventListener("pagehide", () => cookie("saved_tab", window.savedTab));

  // Streamlit adds to the history at every write to the URL. Only the first write after a click or
  // a key is a step that Back should undo; the others fill in or tidy the address.
  let isNewStep = false;
  for (const event of ["pointerdown", "keydown"]) {
    addEventListener(event, () => (isNewStep = true), true);
  }
  addEventListener("popstate", () => (isNewStep = false));
  const push = history.pushState.bind(history);
  history.pushState = (state, title, url) => {
    const isOtherPage = new URL(url, location.href).pathname !== location.pathname;
    if (isNewStep || isOtherPage) push(state, title, url);
    else history.replaceState(state, title, url);
    isNewStep = false;
  };
}
