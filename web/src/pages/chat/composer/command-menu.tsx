import { type KeyboardEvent, useState } from "react";
import { COMMANDS } from "../../../../../src/core/commands.ts";

/** The commands that begin as the text does. `onKeyDown` says whether the menu has taken the key. */
export function useCommandMenu(text: string, onChoose: (text: string) => void) {
  const [moved, setMoved] = useState({ text, at: 0, isClosed: false });
  const { at, isClosed } = moved.text === text ? moved : { at: 0, isClosed: false };
  const typed = /^\/(\w*)$/.exec(text)?.[1]?.toLowerCase();
  const offered =
    typed === undefined || isClosed ? [] : Object.entries(COMMANDS).filter(([name]) => name.startsWith(typed));
  const choose = (name: string) => onChoose(`/${name} `);

  function onKeyDown({ key, shiftKey }: KeyboardEvent): boolean {
    const [name] = offered[at] ?? [];
    if (!name || shiftKey) return false;
    const step = { ArrowDown: 1, ArrowUp: offered.length - 1 }[key];
    if (step !== undefined) setMoved({ text, at: (at + step) % offered.length, isClosed });
    else if (key === "Escape") setMoved({ text, at, isClosed: true });
    else if (key === "Tab" || (key === "Enter" && name !== typed)) choose(name);
    else return false;
    return true;
  }

  const menu = offered.length > 0 && (
    <ul className="command-menu plain-list" aria-label="Commands">
      {offered.map(([name, { argument, does }], index) => (
        <li key={name}>
          <button
            type="button"
            aria-current={index === at || undefined}
            ref={index === at ? reveal : undefined}
            onClick={() => choose(name)}
          >
            <code>
              /{name} {argument}
            </code>
            <span className="soft small">{does}</span>
          </button>
        </li>
      ))}
    </ul>
  );
  return { menu, onKeyDown };
}

const reveal = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "nearest" });
