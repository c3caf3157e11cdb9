import { useQuery } from "@tanstack/react-query";
import { api } from "../../api/client.ts";
import { Button } from "../../ui/button.tsx";
import { Findings } from "../../ui/findings.tsx";
import { Card } from "../../ui/page.tsx";
import { Loaded } from "../../ui/status.tsx";

export function Doctor() {
  // The checks start a sandbox, so they run once for each visit, and not again after each change on the page.
  const query = useQuery({
    queryKey: ["doctor"],
    queryFn: () => api("GET", "/api/doctor"),
    staleTime: "static",
    gcTime: 0,
  });
  return (
    <Card
      title="Health"
      actions={
        <Button busy={query.isFetching} onClick={() => query.refetch()}>
          {query.isFetching ? "Checking…" : "Check again"}
        </Button>
      }
    >
      <Loaded query={query}>{({ findings }) => <Findings findings={findings} />}</Loaded>
    </Card>
  );
}
