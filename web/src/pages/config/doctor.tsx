import { api } from "../../api/client.ts";
import { Findings } from "../../ui/findings.tsx";
import { OnDemandCard } from "./on-demand.tsx";

export function Doctor() {
  return (
    <OnDemandCard
      anchor="health"
      title="Health"
      read={() => api("GET", "/api/doctor")}
      labels={["Check again", "Checking…"]}
    >
      {({ findings }) => <Findings findings={findings} />}
    </OnDemandCard>
  );
}
