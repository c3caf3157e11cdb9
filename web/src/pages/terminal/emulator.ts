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

  function retheme(): void {
    xterm.options.theme = themeOf(host);
  }
  const systemTheme = matchMedia("(prefers-color-scheme: dark)");
  const chosenTheme = new MutationObserver(retheme);
  const room = new ResizeObserver(() => fit.fit());
  systemTheme.addEventListener("change", retheme);
  chosenTheme.observe(document.documentElement, { attributeFilter: ["data-theme"] });
  room.observe(host);

  return {
    xterm,
    dispose(): void {
      systemTheme.removeEventListener("change", retheme);
      chosenTheme.disconnect();
      room.disconnect();
      xterm.dispose();
    },
  };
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
