// Keeps the open page current, and submits its forms in place. Every page also works without this file.
//
// An action applies to what the user saw. So an update never moves a list's rows under the pointer, and never
// changes a form that is being edited or confirmed. The server rejects an action on an outdated version.

const RECONNECT_DELAY_MS = 2000;
/** How long the result of an action stays, unless it is an error that the user must correct. */
const RESULT_DURATION_MS = 8000;
const DOT_DURATION_MS = 800;
const DOT_STAGGER_MS = 220;
/** Lists whose rows must not move. */
const HELD_LIST = ".list:is(:hover, :has(:focus-visible, dialog[open]))";
/** Elements that keep the version that the user saw. A form keeps its idempotency key until its action succeeds. */
const FROZEN = "[data-edited], dialog[open], output, input[name=key]";
/** Attributes that the browser or this script sets. */
const CLIENT_ATTRIBUTES = ["open", "aria-busy"];

const pauseButton = document.getElementById("pause");
/** @type {EventSource | undefined} */
let stream;
/** The newest page, while a held list differs from it. @type {string | undefined} */
let deferredPage;

// Live updates

function subscribe() {
  stream?.close();
  // A browser has only six connections to a host, so a hidden tab releases its own.
  if (document.hidden || pauseButton?.ariaPressed === "true" || document.getElementById("result")) return;
  const source = new EventSource(location.pathname + location.search);
  source.onmessage = (event) => renderPage(event.data);
  source.onerror = () => {
    showConnectionStatus("The console is not responding. Reconnecting…");
    if (source.readyState === EventSource.CLOSED) setTimeout(subscribe, RECONNECT_DELAY_MS);
  };
  stream = source;
}

/** @param {string} text */
function showConnectionStatus(text) {
  const status = document.getElementById("connection");
  if (status && status.textContent !== text) status.textContent = text;
}

/** @param {string} html */
function parseHtml(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

/** @param {string} html */
function renderPage(html) {
  const current = document.querySelector("main");
  const next = parseHtml(html).querySelector("main");
  if (!current || !next) return;
  const rows = [...current.querySelectorAll("[data-count]")];
  const getCount = (/** @type {Element} */ row) => Number(row.getAttribute("data-count"));
  const previousCounts = rows.map(getCount);
  const isComplete = morphNode(current, next);
  deferredPage = isComplete ? undefined : html;
  showConnectionStatus(isComplete ? "" : "The list has changed. It updates when the pointer and the focus leave it.");
  rows.filter((row, index) => getCount(row) > previousCounts[index]).forEach(animateRow);
}

/**
 * Updates `current` in place to match `next`. Returns false if a held list still has other rows.
 * @param {Node} current @param {Node} next @returns {boolean}
 */
function morphNode(current, next) {
  if (!(current instanceof Element && next instanceof Element)) {
    if (current.nodeValue !== next.nodeValue) current.nodeValue = next.nodeValue;
    return true;
  }
  if (current.matches(FROZEN)) return true;
  for (const name of new Set([...current.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (CLIENT_ATTRIBUTES.includes(name) || value === current.getAttribute(name)) continue;
    if (value === null) current.removeAttribute(name);
    else current.setAttribute(name, value);
  }
  const isHeld = current.matches(HELD_LIST) && current.querySelector("a, button");
  return isHeld ? morphHeldList(current, next) : morphChildren(current, next);
}

/** Updates the rows that remain, and neither adds nor removes any. @param {Element} current @param {Element} next */
function morphHeldList(current, next) {
  const nextRows = new Map([...next.children].map((row) => [row.id, row]));
  const isComplete = [...nextRows.keys()].join() === [...current.children].map((row) => row.id).join();
  for (const row of current.children) {
    const nextRow = nextRows.get(row.id);
    if (nextRow) morphNode(row, nextRow);
  }
  return isComplete;
}

/** Children are matched by tag name and id, so that a control never comes to stand for another row. @param {Element} current @param {Element} next */
function morphChildren(current, next) {
  const getKey = (/** @type {Node} */ node) => node.nodeName + (node instanceof Element ? node.id : "");
  const unmatched = Map.groupBy([...current.childNodes], getKey);
  const pairs = [...next.childNodes].map((child) => ({ child, match: unmatched.get(getKey(child))?.shift() }));
  for (const node of [...unmatched.values()].flat()) {
    if (!(node instanceof Element && node.matches("[data-edited], :has([data-edited])"))) node.remove();
  }
  let isComplete = true;
  let position = current.firstChild;
  for (const { child, match } of pairs) {
    // Moving an element would reset its focus, so text is moved around it.
    while (match instanceof Element && position instanceof Text) position = position.nextSibling;
    const node = match ?? child;
    if (node !== position) current.insertBefore(node, position);
    position = node.nextSibling;
    if (match && !morphNode(match, child)) isComplete = false;
  }
  return isComplete;
}

/** An order takes milliseconds, so its events are staggered. @param {Element} row @param {number} index */
function animateRow(row, index) {
  const reducesMotion = matchMedia("(prefers-reduced-motion)").matches;
  for (const dot of row.querySelectorAll(".dot")) {
    if (dot.getAnimations().length > 0) continue;
    const transform = `translateX(${dot.getAttribute("data-distance")}px)`;
    const keyframes = [
      { opacity: 1, transform: reducesMotion ? transform : "none" },
      { opacity: 1, transform, offset: 0.8 },
      { opacity: 0, transform },
    ];
    dot.animate(keyframes, { duration: DOT_DURATION_MS, delay: DOT_STAGGER_MS * index, easing: "ease-in-out" });
  }
}

// Forms

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
function encodeForm(form, button) {
  return new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
}

/** Loads the page for a GET form. @param {HTMLFormElement} form @param {HTMLElement | null} button */
function navigate(form, button, fragment = "") {
  const parameters = [...encodeForm(form, button)].filter(([name, value]) => value !== "" && name !== "key");
  location.assign(`${location.pathname}?${new URLSearchParams(parameters)}${fragment}`);
}

/** @param {HTMLFormElement} form @param {HTMLButtonElement} button */
async function submitAction(form, button) {
  const output = form.closest(":has(output)")?.querySelector("output");
  output?.replaceChildren();
  button.ariaBusy = "true";
  try {
    const response = await fetch(form.action, { method: "post", body: encodeForm(form, button) });
    const body = await response.text();
    form.closest("dialog")?.close();
    if (response.ok) await finishAction(form, response);
    if (!response.redirected) {
      const result = parseHtml(body).getElementById("result") ?? createError(body);
      showResult(output, result, response.ok || response.status >= 500);
    }
  } catch {
    form.closest("dialog")?.close();
    showResult(output, createError("No response from the console. It is safe to try again."), true);
  } finally {
    button.ariaBusy = null;
    subscribe();
  }
}

/** Shows the state after a successful action, and prepares `form` for the next. @param {HTMLFormElement} form @param {Response} response */
async function finishAction(form, response) {
  stream?.close();
  if (response.redirected) history.replaceState(null, "", response.url);
  const page = await (await fetch(location.href)).text();
  for (const edited of form.closest(".card")?.querySelectorAll("[data-edited]") ?? []) {
    if (edited instanceof HTMLFormElement) edited.reset();
    edited.removeAttribute("data-edited");
  }
  form.removeAttribute("data-edited");
  renderPage(page);
  form.reset();
  form.querySelector("input[name=key]")?.setAttribute("value", crypto.getRandomValues(new Uint32Array(4)).join("-"));
}

/** @param {string} textContent */
function createError(textContent) {
  return Object.assign(document.createElement("p"), { className: "notice bad", textContent });
}

/** @param {Element | null | undefined} output @param {Element} result @param {boolean} isTemporary */
function showResult(output, result, isTemporary) {
  result.removeAttribute("id");
  output?.replaceChildren(result);
  if (isTemporary) setTimeout(() => result.remove(), RESULT_DURATION_MS);
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (!(form instanceof HTMLFormElement && button instanceof HTMLButtonElement)) return;
  event.preventDefault();
  if ((button.formMethod || form.method) === "get") navigate(form, button);
  else if (!form.querySelector("[aria-busy]")) submitAction(form, button);
});

document.addEventListener("change", ({ target }) => {
  // The fragment gives the focus back to the select.
  if (target instanceof HTMLSelectElement && target.form) navigate(target.form, null, `#${target.id}`);
});

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && target.matches("[data-in-url]")) {
    const url = new URL(location.href);
    url.searchParams.set(target.name, target.value);
    history.replaceState(null, "", url);
    subscribe();
  } else if (target instanceof Element && !target.closest("dialog")) {
    target.closest("form[method=post]")?.setAttribute("data-edited", "");
  }
});

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  // The second click of a double click would repeat the action, or hit whatever the first one revealed.
  if (event.detail > 1 && event.target.closest("main button")) event.preventDefault();
  const href = event.target.closest("a")?.getAttribute("href");
  const linked = href?.startsWith("#") && document.getElementById(href.slice(1));
  if (linked instanceof HTMLDetailsElement) linked.open = true;
  if (event.target.matches("a.reload")) {
    event.preventDefault();
    location.reload();
  }
});

// A confirmation is given anew each time.
document.addEventListener("beforetoggle", ({ target }) => target instanceof HTMLDialogElement && target.querySelector("form")?.reset(), true);

for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, () => deferredPage && !document.querySelector(HELD_LIST) && renderPage(deferredPage));
}

pauseButton?.addEventListener("click", () => {
  pauseButton.ariaPressed = String(pauseButton.ariaPressed !== "true");
  subscribe();
});

// A page from the back-forward cache has the field values that the user left it with, which its URL does not.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());
document.addEventListener("visibilitychange", subscribe);
document.querySelector(`header nav a[href="/${CSS.escape(location.pathname.split("/")[1])}"]`)?.setAttribute("aria-current", "page");
pauseButton?.removeAttribute("hidden");
subscribe();
