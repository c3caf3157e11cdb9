import type { Terminal } from "@xterm/xterm";
import { Button } from "../../ui/button.tsx";

const KEYS = [
  { face: "Esc", sends: "\x1b" },
  { face: "Tab", sends: "\t" },
  { face: "Ctrl-C", sends: "\x03" },
  { face: "Ctrl-D", sends: "\x04" },
  { face: "←", name: "Left", arrow: "D" },
  { face: "↓", name: "Down", arrow: "B" },
  { face: "↑", name: "Up", arrow: "A" },
  { face: "→", name: "Right", arrow: "C" },
];

/** The keys that a phone's keyboard lacks. */
export function Keys({ xterm }: { xterm: Terminal }) {
  const arrowKey = (letter = "") => `\x1b${xterm.modes.applicationCursorKeysMode ? "O" : "["}${letter}`;
  return (
    <fieldset className="terminal-keys" aria-label="Keys">
      {KEYS.map(({ face, name, sends, arrow }) => (
        <Button
          key={face}
          small
          aria-label={name}
          // The focus stays in the terminal, or a phone would fold its keyboard away.
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => xterm.input(sends ?? arrowKey(arrow))}
        >
          {face}
        </Button>
      ))}
    </fieldset>
  );
}
