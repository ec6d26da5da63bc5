// The address says how the visitor stood when it was written. They may since have paid, signed in,
// signed out or been blocked, so the page asks, and replaces itself when it is out of date.

const shown = JSON.parse(document.querySelector("main").dataset.shown);
const NO_TERMS = { limit: null, ends: null, fixed: null };
const SIGN_IN_COMES_ALONG = "tierline:cookie";

/** The parameters that describe the caller now, or null when the page cannot tell. */
async function realStanding() {
  const response = await fetch(shown.usageUrl);
  const usage = await response.json();
  if (usage.reason === "blocked") return { view: "blocked" };
  if (response.status === 401) return { view: "plans", plan: "anon", ...NO_TERMS };
  if (!response.ok) return null;
  const isGuest = usage.caller.startsWith("ip:");
  const hasSignedOut = isGuest && Boolean(shown.plan) && usage.plan !== shown.plan;
  if (!isGuest) sessionStorage.setItem(SIGN_IN_COMES_ALONG, "true");
  // A token that is not in the cookie does not come along, and its owner looks like a guest.
  const isSure = response.headers.has("X-Token-Error") || sessionStorage.getItem(SIGN_IN_COMES_ALONG);
  if (isGuest && usage.plan !== shown.plan && !(hasSignedOut && isSure)) return null;

  const { limit, granted, remaining, credits, reset } = usage.quotas[shown.quota] ?? usage;
  const left = (remaining ?? Infinity) + Math.max(credits, 0);
  return {
    view: usage.blocked ? "blocked" : hasSignedOut ? "plans" : viewFor(usage.plan, left),
    plan: usage.plan,
    limit: limit === null ? null : limit - granted,
    reset,
    ends: usage.ends ? usage.until : null,
    fixed: usage.plan_is_fixed || null,
  };
}

function viewFor(plan, left) {
  if (shown.view === "plans") return "plans";
  // A costly request is refused while a little is left, so that alone is no news.
  const hasMovedOn = plan !== shown.plan || shown.view !== "";
  if (left < shown.costs.at(hasMovedOn ? 0 : -1)) return "";
  if (!shown.plan) return "plans";
  return shown.view === "renewed" && plan === shown.plan ? "renewed" : "ready";
}

async function catchUp() {
  // With no answer, what the address says is still the best that is known.
  const real = await realStanding().catch((error) => console.warn("tierline:", error));
  // This view has no name in the address: it follows from a `reset` that has passed.
  if (real?.view === "renewed") ["view", "reset"].forEach((name) => delete real[name]);
  if (Object.entries(real ?? {}).every(([name, value]) => value === shown[name])) return;

  const url = new URL(location.href);
  for (const [name, value] of Object.entries(real)) {
    if (value === null || value === "") url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  }
  if (url.href !== location.href) location.replace(url);
}

catchUp();
onReturn(catchUp);
