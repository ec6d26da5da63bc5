// What the banner says, in each language.

const WORDS = {
  en: {
    label: "Request quota",
    low: (count) => `${count} requests left`,
    last: "1 request left",
    none: "No requests left",
    exhausted: "You have reached your limit",
    renews: (when) => `Your quota renews ${when}.`,
    periodEnds: (when) => `This period ends ${when}.`,
    planEnds: (when) => `Your plan ends ${when}.`,
    plans: "See plans",
    wait: "Too many attempts in a short time",
    retry: (when) => `Try again ${when}.`,
    expired: "Your session has expired",
    signedOut: "You are not signed in",
    signInHint: "Sign in to carry on with your plan.",
    signIn: "Sign in",
    blocked: "Your access is suspended",
    blockedHint: "If you think that this is a mistake, contact support.",
    dismiss: "Dismiss",
  },
  pt: {
    label: "Cota de consultas",
    low: (count) => `Restam ${count} consultas`,
    last: "Resta 1 consulta",
    none: "Não restam consultas",
    exhausted: "Você chegou ao seu limite",
    renews: (when) => `Sua cota será renovada ${when}.`,
    periodEnds: (when) => `Este período termina ${when}.`,
    planEnds: (when) => `Seu plano termina ${when}.`,
    plans: "Ver planos",
    wait: "Muitas tentativas em pouco tempo",
    retry: (when) => `Tente de novo ${when}.`,
    expired: "Sua sessão expirou",
    signedOut: "Você não está na sua conta",
    signInHint: "Entre para continuar com o seu plano.",
    signIn: "Entrar",
    blocked: "Seu acesso está suspenso",
    blockedHint: "Se você acha que é um engano, fale com o suporte.",
    dismiss: "Fechar",
  },
};

// A unit comes in the plural alone, and with no gender.
const IN_UNITS = {
  en: (unit) => ({
    label: "Quota",
    low: (count) => `${count} ${unit} left`,
    last: `Your ${unit} are down to 1`,
    none: `No ${unit} left`,
    exhausted: `You have reached your limit of ${unit}`,
  }),
  pt: (unit) => ({
    label: "Cota",
    low: (count) => `Restam ${count} ${unit}`,
    last: `Resta 1 na sua cota de ${unit}`,
    none: `Não restam ${unit}`,
    exhausted: `Você chegou ao seu limite de ${unit}`,
  }),
};

/** The words for the main quota or a named one, and the language that they are in. */
export function wordsFor(options, quotaName) {
  const asked = languageOf(options);
  const spoken = asked.toLowerCase().startsWith("pt") ? "pt" : "en";
  const language = options.words || asked.startsWith(spoken) ? asked : spoken;
  const labels = new Map(Object.entries(options.quotaLabels ?? {}));
  const unit = inLanguage(quotaName ? labels.get(quotaName) || quotaName : options.unit, language);
  const periodEnds = options.words?.renews ?? WORDS[spoken].periodEnds;
  const inUnits = unit && IN_UNITS[spoken](unit);
  const words = { ...WORDS[spoken], periodEnds, ...inUnits, ...options.words };
  return { words, language };
}

/** Text as the policy has it: plain, or a table by language whose first entry is the default. */
function inLanguage(text, language) {
  if (typeof text !== "object" || text === null) return text;
  const related = Object.keys(text).find((tag) => primary(tag) === primary(language));
  return text[language] ?? text[related] ?? Object.values(text)[0];
}

const primary = (tag) => tag.toLowerCase().split("-")[0];

/** The banner's title and detail. */
export function sentencesFor(state, words, language) {
  const { quota, notice } = state;
  const renewal = whatComesNext(state, words, language);
  switch (notice.kind) {
    case "blocked":
      return [words.blocked, words.blockedHint];
    case "wait":
      return [words.wait, words.retry(fromNow(notice.until, language))];
    case "signIn":
      return [notice.reason === "expired" ? words.expired : words.signedOut, words.signInHint];
    case "exhausted":
      return [words.exhausted, renewal];
    default: {
      const few = [words.none, words.last][quota.remaining];
      return [few ?? words.low(quota.remaining.toLocaleString(language)), renewal];
    }
  }
}

export const endOfQuota = ({ quota, planEnd }) => Math.min(quota?.reset, planEnd ?? Infinity);

/** A renewal is promised only where the plan is known to outlast the period. */
function whatComesNext(state, words, language) {
  const end = endOfQuota(state);
  if (!(state.quota?.limit && end > Date.now())) return "";
  const when = fromNow(end, language);
  if (state.planEnd === null) return words.periodEnds(when);
  return state.planEnd === end ? words.planEnds(when) : words.renews(when);
}

const SECONDS_IN = { day: 86_400, hour: 3600, minute: 60, second: 1 };

/** Such as "in 42 seconds", or "in 8 hours and 2 minutes" as the limit page counts it. */
function fromNow(moment, language) {
  const seconds = Math.max(1, Math.ceil((moment - Date.now()) / 1000));
  const relative = (count, unit) => new Intl.RelativeTimeFormat(language).format(count, unit);
  // Other languages may not put "in" first, so they get one unit.
  if (seconds >= SECONDS_IN.hour && primary(language) in WORDS) {
    const [large, small] = seconds >= SECONDS_IN.day ? ["day", "hour"] : ["hour", "minute"];
    const rest = Math.floor((seconds % SECONDS_IN[large]) / SECONDS_IN[small]);
    const parts = [relative(Math.floor(seconds / SECONDS_IN[large]), large)];
    const style = { style: "unit", unit: small, unitDisplay: "long" };
    if (rest) parts.push(rest.toLocaleString(language, style));
    return new Intl.ListFormat(language).format(parts);
  }
  // Rounded up, so that waiting this long is enough.
  const unit = Object.keys(SECONDS_IN).find((name) => seconds >= 2 * SECONDS_IN[name]) ?? "second";
  return relative(Math.ceil(seconds / SECONDS_IN[unit]), unit);
}

export function languageOf(options) {
  const tag = options.language || document.documentElement.lang || navigator.language;
  try {
    return Intl.getCanonicalLocales(tag.trim().replace("_", "-"))[0];
  } catch {
    return "en";
  }
}
