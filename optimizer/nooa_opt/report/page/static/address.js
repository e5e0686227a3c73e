// The address says what is shown, so that links, reloading and Back all work:
//   #c7?against=c5&tasks=failing&part=held-out&find=refund   a candidate; with no `tasks`, its change
//   #?trace=c7&task=t12                                      a trace, here over the overview

const SCROLL_SAVE_MS = 150;
const TRACE_CLOSED = { trace: "", task: "" };

function currentAddress() {
  const [name, query] = location.hash.slice(1).split(/\?(.*)/s);
  const id = Object.hasOwn(packed.names, name) ? packed.names[name] : name;
  return { ...Object.fromEntries(new URLSearchParams(query)), id };
}

/** A link to what is shown now, with these parts changed. */
function linkTo(changes) {
  const { id, ...parts } = { ...currentAddress(), ...changes };
  const query = new URLSearchParams(Object.entries(parts).filter(([, value]) => value)).toString();
  return `#${id}${query && "?"}${query}`;
}

const announce = () => dispatchEvent(new Event("addresschange"));

function saveScroll() {
  history.replaceState({ ...history.state, scrolled: scrollY }, "");
}

function go(link) {
  saveScroll();
  history.pushState({ cameFromPage: true }, "", link);
  announce();
}

/** For a change that Back should not step through, such as each letter of a search. */
function amendAddress(changes) {
  history.replaceState({ ...history.state, scrolled: scrollY }, "", linkTo(changes));
  announce();
}

function closeTrace() {
  if (history.state?.cameFromPage) history.back();
  else amendAddress(TRACE_CLOSED);
}

function followAddress() {
  history.scrollRestoration = "manual"; // the browser would restore it before the view is drawn
  let saving;
  addEventListener("scroll", () => {
    clearTimeout(saving);
    saving = setTimeout(saveScroll, SCROLL_SAVE_MS);
  });
  addEventListener("beforeunload", saveScroll);
  addEventListener("popstate", () => {
    clearTimeout(saving);
    announce();
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(link.getAttribute("href"));
  });
}
