export const STYLE = `
  :host {
    position: fixed; z-index: 2147483000; inset: auto 12px max(16px, env(safe-area-inset-bottom));
    display: flex; justify-content: center; pointer-events: none;
  }
  [hidden] { display: none !important; }
  [part~=banner] {
    display: flex; align-items: center; gap: 12px; box-sizing: border-box;
    width: 34em; max-width: 100%; padding: 12px 6px 12px 20px;
    border: 1px solid #ffffff26; border-radius: var(--tierline-radius, 14px);
    background: var(--tierline-background, #151a2d); color: var(--tierline-color, #fff);
    box-shadow: 0 12px 32px #0004; font-size: 15px; line-height: 1.35; pointer-events: auto;
  }
  div { flex: 1; }
  p { margin: 0; overflow-wrap: anywhere; }
  [part=title] { font-weight: 600; }
  [part=detail] { font-size: 0.9em; font-variant-numeric: tabular-nums; opacity: 0.8; }
  a, button {
    display: grid; place-items: center; flex: none; min-height: 44px; border: 0; cursor: pointer;
    border-radius: calc(var(--tierline-radius, 14px) * 0.65); font: inherit; text-decoration: none;
  }
  :focus-visible { outline: 2px solid var(--tierline-color, #fff); outline-offset: 2px; }
  [part=action] {
    margin-right: -8px; padding: 0 14px; font-weight: 600;
    background: var(--tierline-accent, #fcd34d); color: var(--tierline-on-accent, #151a2d);
  }
  [part=dismiss] { width: 40px; padding: 0; background: none; color: inherit; font-size: 22px; }
  [role=status] {
    position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%);
  }
  @media (max-width: 400px) {
    :host { inset-inline: 6px; bottom: max(6px, env(safe-area-inset-bottom)); }
    [part~=banner] { gap: 8px; padding: 6px 0 6px 12px; font-size: 13px; line-height: 1.25; }
    [part=action] { padding: 0 10px; }
  }
  @media print { :host { display: none; } }
`;
