import { useQueryClient } from "@tanstack/react-query";
import { createContext, type ReactNode, use, useEffect, useState } from "react";
import { PersonContext, usePrivateName } from "../../../api/viewer.ts";
import { createOutbox, type Outbox } from "./outbox.ts";

const OutboxContext = createContext<Outbox | undefined>(undefined);

/** Goes on sending whichever page is open. */
export function OutboxProvider({ children }: { children: ReactNode }) {
  const client = useQueryClient();
  const writer = use(PersonContext);
  const name = usePrivateName("outbox");
  const [outbox] = useState(() => createOutbox(name, writer, () => client.invalidateQueries()));
  useEffect(() => outbox.run(), [outbox]);
  return <OutboxContext value={outbox}>{children}</OutboxContext>;
}

export function useOutbox(): Outbox {
  const outbox = use(OutboxContext);
  if (!outbox) throw new Error("The chat is outside the app's shell.");
  return outbox;
}
