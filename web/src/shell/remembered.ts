import type { UseQueryResult } from "@tanstack/react-query";
import { useEffect, useMemo, useState } from "react";
import { isUnreachable } from "../api/client.ts";
import { readStored, writeStored } from "../ui/stored.ts";

/** A query's answer or, while Tandem cannot be reached, the last one. So the app opens offline for whoever used it last. */
export function useRemembered<Data>(name: string, { data, failureReason }: UseQueryResult<Data>): Data | undefined {
  useEffect(() => {
    if (data !== undefined) writeStored(`last-${name}`, JSON.stringify(data));
  }, [name, data]);
  // A query forgets its failure while it tries again.
  const [isCutOff, setCutOff] = useState(false);
  if (!isCutOff && isUnreachable(failureReason)) setCutOff(true);
  const last = useMemo(() => (isCutOff ? JSON.parse(readStored(`last-${name}`) || "null") : null), [isCutOff, name]);
  return data ?? last ?? undefined;
}

export const forget = (name: string) => writeStored(`last-${name}`, "");
