// Copies a page as its reader has it, with the rows that its lists dropped on the way.

const inert = document.implementation.createHTMLDocument();
const linksSeen = new Map(); // the copy of a link, by its URL
let partsSeen = new Set();
let lists = new Map(); // for each element whose rows come and go, a copy of each row that it has had, by its words
let copies = null; // for each element, its copy from before the last scroll or click
let changed = new Set(); // the nodes whose children or text have changed since
let hasChanged = false;

const observer = new MutationObserver((records) => {
  hasChanged = true;
  for (const record of records) if (record.type === "characterData" || record.removedNodes.length) changed.add(record.target);
});

function forgetView() {
  partsSeen = new Set();
  lists = new Map();
  copies = null;
}

function isTrackingPixel(node) {
  if (!(node instanceof HTMLImageElement) || !node.currentSrc.startsWith("http")) return false;
  const declared = ["width", "height"].every((side) => /^[012](px)?$/.test(node.style[side] || node.getAttribute(side)));
  return declared || (node.naturalWidth === 1 && node.naturalHeight === 1);
}

// A script is kept only if it describes the page.
function isUnshown(node) {
  const isCode = node.localName === "script" && !/^application\/(ld\+json|rsl\+xml)/i.test(node.type);
  return isCode || node.localName === "noscript" || isTrackingPixel(node);
}

const CONSENT_MANAGER =
  /onetrust-consent|cybotcookiebotdialog|didomi-host|usercentrics|qc-cmp2|sp_message_container|truste[-_]|osano-cm|iubenda-cs|cmplz-cookiebanner|cky-(consent|modal)|cookie-law-info|borlabscookiebox|tarteaucitronroot|fc-consent-root|cmpbox|klaro|cc-window/i;
const CONSENT_WORDS = /cookie|consent|einwillig|datenschutz|toestemming|eväste|куки|クッキー|쿠키/i;
const NAMED_NOTICE = /(cookie|consent|gdpr|privacy)[-_ ]?(banner|notice|bar|consent|popup|modal|dialog|message|box)/i;

// A consent notice is a known manager's, or floats above the page, speaks of cookies and has a button.
function consentNotices() {
  const notices = new Set();
  const namesOf = (element) => ["id", "class", "aria-label"].map((name) => element.getAttribute(name) ?? "").join(" ");
  const holdsThePage = (element) => element.matches("html, body, main") || element.querySelector("main, [role=main]");
  const floats = (element) =>
    element.matches("dialog, [role$=dialog]") ||
    NAMED_NOTICE.test(namesOf(element)) ||
    /fixed|sticky/.test(getComputedStyle(element).position);
  for (const element of elements(document.body ?? document)) {
    if (!/^(div|section|aside|dialog|form|footer)$|-/.test(element.localName)) continue;
    if (CONSENT_MANAGER.test(namesOf(element))) {
      if (!holdsThePage(element)) notices.add(element);
    } else if (element.childElementCount && element.childElementCount < 20 && floats(element)) {
      const text = element.textContent;
      const asks = text.length < 5000 && CONSENT_WORDS.test(text) && element.querySelectorAll("a").length < 10;
      const button = "button, [role=button], input[type=button], input[type=submit], [class*=btn], [onclick], a[href='#']";
      if (asks && element.querySelector(button) && !holdsThePage(element) && !element.querySelector("h1, article")) {
        notices.add(element);
      }
    }
  }
  return notices;
}

// Returns the copy of each element. Shadow trees stand in their hosts.
function copyPage() {
  const made = new Map();
  const copy = (node) => {
    const result = inert.importNode(node, false);
    if (!(node instanceof Element)) return result;
    made.set(node, result);
    if (node instanceof HTMLAnchorElement && node.href) linksSeen.set(node.href, result);
    // The copy is read as UTF-8, which the page's own queries may not be. A blob's address is new each time.
    if (node instanceof HTMLAnchorElement && /[^ -~]/.test(node.getAttribute("href"))) result.href = node.href;
    if (node.getAttribute("src")?.startsWith("blob:")) result.removeAttribute("src");
    if (node.shadowRoot) observer.observe(node.shadowRoot, OBSERVED);
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    for (const child of assigned.length ? assigned : (node.shadowRoot ?? node).childNodes) {
      if (!isUnshown(child)) result.append(copy(child));
    }
    return result;
  };
  copy(document.documentElement);
  return made;
}

const OBSERVED = { childList: true, characterData: true, subtree: true };

// The element that holds the rows, below any wrappers.
function holderIn(element) {
  while (element.childElementCount === 1) element = element.firstElementChild;
  return element;
}

function rowsIn(element) {
  const keyOf = (row) => row.textContent.trim() || row.querySelector("img")?.getAttribute("src");
  return new Map([...holderIn(element).children].map((row) => [keyOf(row), row]).filter(([key]) => key));
}

// Rows of one kind have made way for others. Counters that run up when they come into sight stand side by side.
function dropsRows(element, before, after, byClick) {
  const kinds = [...before].filter(([key]) => !after.has(key)).map(([, row]) => `${row.localName} ${row.classList[0]}`);
  if (new Set(kinds).size === kinds.length) return false;
  const heights = new Set([...holderIn(element).children].map((row) => row.getBoundingClientRect().top));
  return byClick || heights.size >= 3;
}

// To be called between steps. A long list may hold only the rows that can be seen, and a click may turn its page.
function keepRows(byClick) {
  if (copies && !hasChanged) return;
  observer.observe(document, OBSERVED);
  const now = copyPage();
  const suspects = new Set();
  for (let node of copies ? changed : []) {
    for (let level = 0; node && level < 6; level++, node = node.parentNode ?? node.host) suspects.add(node);
  }
  for (const element of suspects) {
    if (lists.has(element) || !copies.has(element) || !now.has(element)) continue;
    const before = rowsIn(copies.get(element));
    if (dropsRows(element, before, rowsIn(now.get(element)), byClick)) lists.set(element, before);
  }
  for (const [element, rows] of lists) {
    if (now.has(element)) for (const [key, row] of rowsIn(now.get(element))) rows.set(key, row);
  }
  copies = now;
  changed = new Set();
  hasChanged = false;
}

function snapshot(limit) {
  if (copies) keepRows(false);
  const made = copyPage();
  for (const [element, rows] of lists) {
    if (made.has(element)) holderIn(made.get(element)).replaceChildren(...[...rows.values()].map((row) => row.cloneNode(true)));
  }
  for (const notice of consentNotices()) made.get(notice)?.remove();
  const html = "<!doctype html>" + made.get(document.documentElement).outerHTML;
  return { url: location.href, html: html.slice(0, limit).toWellFormed() };
}

// The links that the page showed at some time, and no longer has, each with its `rel` and its first words.
function linksGone() {
  const now = new Set(matching("a[href]").map((link) => link.href));
  return [...linksSeen].filter(([url]) => !now.has(url)).map(([url, link]) => [url, link.rel, link.textContent.slice(0, 50)]);
}
