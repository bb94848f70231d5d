// Runs in each document before its own scripts, and in their world.

delete self.RTCPeerConnection;
delete self.webkitRTCPeerConnection;
delete self.WebTransport;

// These two would outlast the wiping of a tab.
if (self === top && location.protocol !== "about:") {
  try {
    name = "";
    sessionStorage.clear();
  } catch {} // a sandboxed page has no storage
}

// Scrolling costs more than all else that is done to a long page, so it is left out where no script would notice.
// page.js asks by an event, which is cancelled if one would.
(() => {
  let watches = false;
  addEventListener("crawler-scrolls", (event) => {
    const elements = [window, document, ...document.querySelectorAll("*")];
    if (watches || elements.some((each) => each.onscroll || each.onscrollend)) event.preventDefault();
  });
  const note = (owner, method, applies) => {
    owner[method] = new Proxy(owner[method], {
      apply(original, self, values) {
        watches ||= applies(values[0]);
        return Reflect.apply(original, self, values);
      },
    });
  };
  note(EventTarget.prototype, "addEventListener", (type) => type === "scroll" || type === "scrollend");
  note(IntersectionObserver.prototype, "observe", () => true);
})();
