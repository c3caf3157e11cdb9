import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Button } from "../../ui/button.tsx";
import { Card } from "../../ui/page.tsx";
import { Loaded } from "../../ui/status.tsx";

interface OnDemandProps<Answer> {
  title: string;
  anchor: string;
  read(): Promise<Answer>;
  /** The button's words at rest, and while it reads. */
  labels: [again: string, busy: string];
  children(answer: Answer): ReactNode;
}

/** A card whose answer takes work, and so is read once for each visit, and not after each change on the page. */
export function OnDemandCard<Answer>({ title, anchor, read, labels: [again, busy], children }: OnDemandProps<Answer>) {
  const query = useQuery({ queryKey: [anchor], queryFn: read, staleTime: "static", gcTime: 0 });
  const button = (
    <Button busy={query.isFetching} onClick={() => query.refetch()}>
      {query.isFetching ? busy : again}
    </Button>
  );
  return (
    <Card anchor={anchor} title={title} actions={button}>
      <Loaded query={query}>{children}</Loaded>
    </Card>
  );
}
