const ESC = "\x1b";
const MODE_SWITCH = new RegExp(`${ESC}\\[\\?([\\d;]{1,40})([hl])`, "g");
/** Programs set these once, at their start: cursor keys, cursor, mouse, second screen, pasting, and theme changes. */
const LASTING_MODES = ["1", "25", "1000", "1002", "1003", "1006", "1049", "2004", "2031"];

/** The end of a terminal's output, at most `maxBytes` of it. */
export function createScrollback(maxBytes: number) {
  const buffer = Buffer.alloc(2 * maxBytes);
  /** How the modes stood where the kept output begins. */
  const modes = new Map<string, string>();
  let length = 0;

  function trim(): void {
    if (length <= maxBytes) return;
    // At a line's start, the cut splits neither a character nor, as a rule, a control sequence.
    const least = length - maxBytes;
    const cut = least + buffer.subarray(least, length).subarray(0, 4096).indexOf("\n") + 1;
    for (const [, numbers = "", setting = ""] of buffer.toString("latin1", 0, cut).matchAll(MODE_SWITCH)) {
      for (const mode of numbers.split(";")) if (LASTING_MODES.includes(mode)) modes.set(mode, setting);
    }
    buffer.copyWithin(0, cut, length);
    length -= cut;
  }

  return {
    add(bytes: Uint8Array): void {
      for (let at = 0; at < bytes.length; at += maxBytes) {
        const part = bytes.subarray(at, at + maxBytes);
        if (length + part.length > buffer.length) trim();
        buffer.set(part, length);
        length += part.length;
      }
    },

    read(): Buffer {
      trim();
      const switches = [...modes].map(([mode, setting]) => `${ESC}[?${mode}${setting}`).join("");
      return Buffer.concat([Buffer.from(switches), buffer.subarray(0, length)]);
    },
  };
}
