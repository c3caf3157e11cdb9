import { useState } from "react";

// A browser may refuse storage, or have none left. The app then works on, and only forgets.

/** Installs under different prefixes of one host share their storage. */
export const keyOf = (name: string) => `${new URL(document.baseURI).pathname}${name}`;

export function readStored(name: string): string {
  try {
    return localStorage.getItem(keyOf(name)) ?? "";
  } catch {
    return "";
  }
}

export function writeStored(name: string, value: string): void {
  try {
    if (value === "") localStorage.removeItem(keyOf(name));
    else localStorage.setItem(keyOf(name), value);
  } catch {}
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
