// Waits on, scrolls and clicks a page. With snapshot.js it runs beside the page in a world of its own, so that the
// page's scripts can neither see nor replace these functions.

function* elements(root = document) {
  for (const element of root.querySelectorAll("*")) {
    yield element;
    if (element.shadowRoot) yield* elements(element.shadowRoot);
  }
}

// As querySelectorAll, within open shadow trees too.
function matching(selector) {
  return [...elements()].filter((element) => element.matches(selector));
}

// Enough to tell whether the page is still changing.
function measure() {
  return { elements: [...elements()].length, characters: document.body?.textContent.length ?? 0 };
}

// Whether it shows nothing yet, or says that it is loading.
function isWaiting() {
  const text = document.body?.innerText ?? "";
  const blank = text.length < 40 && ![...elements()].some((element) => element.shadowRoot);
  return blank || document.readyState === "loading" || /^\s*(loading|please wait)[^\n]{0,20}(\.\.\.|…)\s*$/im.test(text);
}

// The WebSockets that the page has tried to open.
function refusedSockets() {
  const reports = new ReportingObserver(() => {}, { types: ["csp-violation"], buffered: true });
  reports.observe();
  const blocked = reports.takeRecords().map((report) => report.body.blockedURL);
  reports.disconnect();
  return blocked.filter((url) => /^wss?:/.test(url));
}

const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

// Many apps scroll a pane and not the window. Finding them takes a look at every element, so it is done once a pass.
let panes = [];

// Returns whether there is reason to scroll.
function findPanes() {
  const watched = !dispatchEvent(new Event("crawler-scrolls", { cancelable: true }));
  if (!watched && !matching("[loading=lazy], iframe").length) return false;
  unpin();
  const scrolls = (element) =>
    element.clientHeight > innerHeight / 8 &&
    element.scrollHeight > element.clientHeight &&
    (element === document.body || /auto|scroll/.test(getComputedStyle(element).overflowY));
  panes = [document.scrollingElement ?? document.documentElement, ...[...elements()].filter(scrolls)];
  return true;
}

// A notice that wants an answer may hold the page behind it in place.
function unpin() {
  for (const element of [document.documentElement, document.body]) {
    const overflows = [...(element?.children ?? [])].some((child) => child.getBoundingClientRect().bottom > innerHeight + 1);
    if (overflows && getComputedStyle(element).position === "fixed") {
      element.style.setProperty("position", "static", "important");
    }
  }
}

// Goes down by one screen, and says whether anything moved. A pane comes first while its end can be seen.
async function scrollOn() {
  keepRows(false);
  const inSight = panes.slice(1).filter((pane) => pane.getBoundingClientRect().bottom <= innerHeight);
  for (const pane of [...inSight, ...panes]) {
    const before = pane.scrollTop;
    pane.scrollBy({ top: 0.9 * Math.min(pane.clientHeight, innerHeight), behavior: "instant" });
    if (pane.scrollTop <= before) continue;
    // What loads on sight needs a frame to be seen in, and a list may put off drawing its rows until scrolling rests.
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const mayRedraw = lists.size > 0 || before < innerHeight;
    for (let waited = 0; mayRedraw && !hasChanged && waited < (lists.size ? 300 : 100); waited += 20) await pause(20);
    return true;
  }
  return false;
}

// The links to other views of this same document, as apps with a hash router write them.
function routes() {
  const here = location.href.split("#")[0];
  return [...linksSeen.keys()].filter((link) => link.startsWith(here + "#/") || link.startsWith(here + "#!/"));
}

function openRoute(url) {
  for (const pane of panes) pane.scrollTo({ top: 0, behavior: "instant" });
  forgetView();
  clicked = new Map();
  location.hash = new URL(url).hash;
}

// For each element that was clicked, whether that brought more the last time.
let clicked = new Map();
let lastClicked = null;

function submits(element) {
  const control = element.closest("label")?.control ?? element.closest("button, input");
  return Boolean(control?.form) && ["submit", "image"].includes(control.type);
}

// A form is never submitted, not even by the page's own handler for that.
function stopSubmit(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// Clicks one element, a new one before any that has brought more. Says whether there was one.
function clickNext(selector) {
  const usable = (element) =>
    element.checkVisibility({ visibilityProperty: true }) &&
    !element.matches(":disabled, [aria-disabled=true], [aria-expanded=true], details[open] > summary") &&
    !submits(element);
  const found = matching(selector).filter(usable);
  lastClicked = found.find((element) => !clicked.has(element)) ?? found.find((element) => clicked.get(element));
  if (!lastClicked) return false;
  addEventListener("submit", stopSubmit, true);
  keepRows(false);
  bringsMore();
  clicked.set(lastClicked, false);
  lastClicked.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, composed: true, view: window }));
  return true;
}

// Whether the page has words, links or pictures that it never had before. A button's own label does not count.
function bringsMore() {
  const before = partsSeen.size;
  for (const element of elements(document.body ?? document)) {
    if (lastClicked?.contains(element) || element.matches("script, style")) continue;
    partsSeen.add(element.getAttribute("href") ?? element.getAttribute("src"));
    for (const node of element.childNodes) if (node instanceof Text) partsSeen.add(node.data.trim());
  }
  if (partsSeen.size > before) clicked.set(lastClicked, true);
  return partsSeen.size > before;
}
