import { useState } from "react";

// A browser may refuse storage, or have none left. The app then works on, and only forgets.

/** Installs under different prefixes of one host share their storage. */
export const keyOf = (name: string) => `${new URL(document.baseURI).pathname}${name}`;

/** All tabs share the first, and each has a second of its own. */
type Store = "localStorage" | "sessionStorage";

export function readStored(name: string, store: Store = "localStorage"): string {
  try {
    return window[store].getItem(keyOf(name)) ?? "";
  } catch {
    return "";
  }
}

export function writeStored(name: string, value: string, store: Store = "localStorage"): void {
  try {
    if (value === "") window[store].removeItem(keyOf(name));
    else window[store].setItem(keyOf(name), value);
  } catch {}
}

export function storedNames(): string[] {
  try {
    const start = keyOf("");
    return Object.keys(localStorage).flatMap((key) => (key.startsWith(start) ? key.slice(start.length) : []));
  } catch {
    return [];
  }
}

/** Text that survives a reload. The name must stay the same while the component lives. */
export function useStored(name: string): [string, (value: string) => void] {
  const [value, setValue] = useState(() => readStored(name));
  return [
    value,
    (next) => {
      writeStored(name, next);
      setValue(next);
    },
  ];
}
