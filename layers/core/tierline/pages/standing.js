// The address says how the visitor stood when it was written. They may since have paid, signed in
// or been blocked, so the page asks, and replaces itself when it is out of date.

const shown = JSON.parse(document.querySelector("main").dataset.shown);

/** The parameters that describe the caller now, or null when the page cannot tell. */
async function realStanding() {
  const response = await fetch(shown.usageUrl);
  const usage = await response.json();
  if (usage.reason === "blocked") return { view: "blocked" };
  if (!response.ok) return null;
  // A token that is not in the cookie does not come along, and its owner looks like a guest.
  if (usage.caller.startsWith("ip:") && usage.plan !== shown.plan) return null;

  const { limit, granted, remaining, credits, reset } = usage.quotas[shown.quota] ?? usage;
  const left = (remaining ?? Infinity) + Math.max(credits, 0);
  const view = usage.blocked ? "blocked" : viewFor(usage.plan, left);
  return { view, plan: usage.plan, limit: limit === null ? null : limit - granted, reset };
}

function viewFor(plan, left) {
  if (shown.view === "plans") return "plans";
  // A costly request is refused while a little is left, so that alone is no news.
  const hasMovedOn = plan !== shown.plan || shown.view !== "";
  if (left < (hasMovedOn ? 1 : shown.highestCost)) return "";
  if (!shown.plan) return "plans";
  return shown.view === "renewed" && plan === shown.plan ? "renewed" : "ready";
}

async function catchUp() {
  // With no answer, what the address says is still the best that is known.
  const real = await realStanding().catch((error) => console.warn("tierline:", error));
  const isNews = Object.entries(real ?? {}).some(([name, value]) => value !== shown[name]);
  if (!isNews || real.view === "renewed") return;

  const url = new URL(location.href);
  for (const [name, value] of Object.entries(real)) {
    if (value === null || value === "") url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  }
  if (url.href !== location.href) location.replace(url);
}

catchUp();
// Back may restore the page without loading it, and a payment may be made in another tab.
document.addEventListener("visibilitychange", () => document.hidden || catchUp());
