// Going to the limit page, without trapping the visitor there.

const LEFT_KEY = "tierline:left";
const MAX_RETURN_TO = 2000;
let hasActed = false; // since this page was loaded or came back

/** The link with these parameters and the way back, unless it has its own. Null if unusable. */
export function limitPageUrl(link, parameters, more = {}) {
  const url = webUrl(link);
  if (!url) return null;
  const here = location.pathname + location.search;
  const way = url.origin === location.origin && here.length <= MAX_RETURN_TO && here;
  for (const [name, value] of Object.entries({ ...parameters, return_to: way, ...more })) {
    if (value && !url.searchParams.has(name)) url.searchParams.set(name, value);
  }
  return url.href;
}

/** Null for anything but http and https, such as `javascript:`. */
function webUrl(link) {
  try {
    const url = link && typeof link === "string" ? new URL(link, location.href) : null;
    return /^https?:$/.test(url?.protocol) ? url : null;
  } catch {
    return null;
  }
}

/**
 * Not from the limit page itself, and not again without the visitor's doing: a page that calls
 * the API as it loads would trap the Back button, or loop through a redirect.
 */
export function mayLeaveFor(url) {
  const target = new URL(url);
  const pageOf = ({ origin, pathname, hash }) =>
    origin + pathname.replace(/\/+$/, "") + (target.hash && hash); // some apps route by fragment
  if (pageOf(target) === pageOf(location)) return false;

  // A visitor who went there by a link left no mark.
  const referrer = webUrl(document.referrer);
  const hasComeBack =
    performance.getEntriesByType("navigation")[0]?.type === "back_forward" ||
    (referrer !== null && pageOf(referrer) === pageOf(target));
  try {
    const hasLeft = sessionStorage.getItem(LEFT_KEY);
    sessionStorage.setItem(LEFT_KEY, "true");
    return !hasLeft && (hasActed || !hasComeBack);
  } catch {
    return hasActed; // storage is blocked
  }
}

export function watchForActions() {
  for (const type of ["click", "keydown"]) document.addEventListener(type, noteAction, true);
  addEventListener("pageshow", noteReturn);
}

function noteAction() {
  hasActed = true;
  remember(() => sessionStorage.removeItem(LEFT_KEY));
}

/** Back can bring a page back as it was left, without loading it. */
function noteReturn({ persisted }) {
  if (!persisted) return;
  hasActed = false;
  remember(() => sessionStorage.setItem(LEFT_KEY, "true"));
}

function remember(change) {
  try {
    change();
  } catch {
    // Storage is blocked, and `hasActed` stands in.
  }
}
