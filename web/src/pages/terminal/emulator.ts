import "@xterm/xterm/css/xterm.css";
import { FitAddon } from "@xterm/addon-fit";
import { type ITheme, Terminal } from "@xterm/xterm";

const COLOURS: Partial<Record<keyof ITheme, string>> = {
  ...{ background: "--paper-raised", foreground: "--ink", cursor: "--accent", cursorAccent: "--paper-raised" },
  ...{ selectionBackground: "--terminal-selection", black: "--terminal-black", white: "--terminal-white" },
  ...{ red: "--danger", green: "--terminal-green", yellow: "--warn", blue: "--info" },
  ...{ magenta: "--terminal-magenta", cyan: "--terminal-cyan", brightBlack: "--ink-soft" },
};

/** An xterm that fills `host` and keeps to the app's theme. */
export function createEmulator(host: HTMLElement, { onLeave }: { onLeave(): void }) {
  const xterm = new Terminal({
    fontFamily: getComputedStyle(host).getPropertyValue("--mono"),
    fontSize: host.clientWidth < 480 ? 12 : 14,
    lineHeight: 1.1,
    scrollback: 5000,
    // Programs choose their colours without knowing the background.
    minimumContrastRatio: 4.6,
    theme: themeOf(host),
  });
  const fit = new FitAddon();
  xterm.loadAddon(fit);
  xterm.open(host);
  fit.fit();

  xterm.attachCustomKeyEventHandler((event) => {
    // To a program, Ctrl+M is only another Enter, so it loses nothing.
    if (event.ctrlKey && !event.altKey && event.key.toLowerCase() === "m") {
      event.preventDefault();
      if (event.type === "keydown") onLeave();
      return false;
    }
    // Left to the browser: Tab where nothing can be typed, and Ctrl+C when it is meant as Copy.
    const isCopy = event.ctrlKey && event.key === "c" && xterm.hasSelection();
    if (isCopy && event.type === "keydown") setTimeout(() => xterm.clearSelection());
    return !isCopy && !(event.key === "Tab" && xterm.options.disableStdin);
  });

  const listening = new AbortController();
  scrollByTouch(xterm, host, listening.signal);
  const tellProgram = themeReporter(xterm);
  function retheme(): void {
    xterm.options.theme = themeOf(host);
    const { theme } = document.documentElement.dataset;
    tellProgram(theme === "dark" || (theme !== "light" && systemTheme.matches));
  }
  const systemTheme = matchMedia("(prefers-color-scheme: dark)");
  const chosenTheme = new MutationObserver(retheme);
  const room = new ResizeObserver(() => fit.fit());
  systemTheme.addEventListener("change", retheme, { signal: listening.signal });
  chosenTheme.observe(document.documentElement, { attributeFilter: ["data-theme"] });
  room.observe(host);

  return {
    xterm,
    dispose(): void {
      listening.abort();
      chosenTheme.disconnect();
      room.disconnect();
      xterm.dispose();
    },
  };
}

/** xterm scrolls by wheel and scrollbar alone. */
function scrollByTouch(xterm: Terminal, host: HTMLElement, signal: AbortSignal): void {
  let anchorY = 0;
  function follow({ type, pointerType, isPrimary, clientY }: PointerEvent): void {
    if (pointerType !== "touch" || !isPrimary) return;
    if (type === "pointerdown") anchorY = clientY;
    const lineHeight = host.clientHeight / xterm.rows;
    const lines = Math.trunc((anchorY - clientY) / lineHeight);
    xterm.scrollLines(lines);
    anchorY -= lines * lineHeight;
  }
  const screen = host.querySelector<HTMLElement>(".xterm-screen");
  screen?.addEventListener("pointerdown", follow, { signal });
  screen?.addEventListener("pointermove", follow, { signal });
}

/** With mode 2031 a program asks to be told of a change between dark and light. Claude Code does. */
function themeReporter(xterm: Terminal): (isDark: boolean) => void {
  let isWanted = false;
  for (const final of ["h", "l"]) {
    xterm.parser.registerCsiHandler({ prefix: "?", final }, (modes) => {
      if (modes.includes(2031)) isWanted = final === "h";
      return false;
    });
  }
  return (isDark) => void (isWanted && xterm.input(`\x1b[?997;${isDark ? 1 : 2}n`, false));
}

/** A token holds both themes, and only the browser can say which of its two colours applies. */
function themeOf(host: HTMLElement): ITheme {
  const probe = host.appendChild(document.createElement("span"));
  const colours = Object.entries(COLOURS).map(([name, token]) => {
    probe.style.color = `var(${token})`;
    return [name, getComputedStyle(probe).color];
  });
  probe.remove();
  return Object.fromEntries(colours);
}
