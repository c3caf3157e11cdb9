import { useState } from "react";

const isSame = (one: unknown, other: unknown) => JSON.stringify(one ?? "") === JSON.stringify(other ?? "");

export type Changes<Values extends object> = ReturnType<typeof useChanges<Values>>;

/** What was typed, laid over what is stored. The rest follows `stored`, and a form that sends `changes` leaves it alone. */
export function useChanges<Values extends object>(stored: Values) {
  const [changes, setChanges] = useState<Partial<Values>>({});
  const values: Values = { ...stored, ...changes };

  function set<Key extends keyof Values>(key: Key, value: Values[Key]): void {
    setChanges((old) => {
      const next: Partial<Values> = { ...old, [key]: value };
      if (isSame(value, stored[key])) delete next[key];
      return next;
    });
  }

  return {
    values,
    changes,
    set,
    isChanged: Object.keys(changes).length > 0,

    /** The props of an input, select or textarea. */
    bind: (key: keyof Values) => ({
      value: String(values[key] ?? ""),
      onChange: ({ target }: { target: { value: string } }) => set(key, target.value as Values[typeof key]),
    }),

    /** Forgets the changes of this render. What has been typed since stays. */
    reset(): void {
      setChanges((now) => {
        const isNewer = ([key, value]: [string, unknown]) =>
          !(key in changes) || value !== changes[key as keyof Values];
        return Object.fromEntries(Object.entries(now).filter(isNewer)) as Partial<Values>;
      });
    },
  };
}
