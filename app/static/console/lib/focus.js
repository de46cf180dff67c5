// When the focused control leaves the page, a browser sends the keyboard back to the very top.

/** Give the focus to the nearest card, dialog or page that is still there instead. */
export function keepFocus() {
  let trail = [];
  addEventListener("focusin", (event) => (trail = event.composedPath()));
  new MutationObserver(() => {
    if (trail[0]?.isConnected !== false || document.activeElement !== document.body) return;
    const home = trail.find((own) => own.isConnected && own.matches?.(".card, dialog, main"));
    trail = [];
    if (!home) return;
    const heading = home.querySelector("h1, h2") ?? home;
    heading.tabIndex = -1;
    heading.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
