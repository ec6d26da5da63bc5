/** A fault in a hook or in the banner must not cost the app its response. */
export function attempt(call, argument) {
  try {
    call(argument);
  } catch (error) {
    (globalThis.reportError ?? console.error)(error);
  }
}
