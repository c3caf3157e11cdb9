import "./people.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import type { ListedPerson } from "../../../../src/core/person.ts";
import { api, type Body } from "../../api/client.ts";
import { Failure, Notice } from "../../ui/status.tsx";
import { useChannels } from "../agents/queries.ts";

const PREVIEWS = "/api/reach-previews";

/** For a request about a person, whose refusal names a field as the API spells it. */
export function throwWithFieldNames(error: Error): never {
  error.message = error.message
    .replace(/"sharedTags[^"]*"/, "A shared tag")
    .replace(/^"name"/, "The name")
    .replace('"dailyBudgetUsd"', "The daily budget");
  throw error;
}

/** What someone would be able to reach, and what the owner might not expect of that. */
export function ReachPreview(body: Partial<Body<"POST", typeof PREVIEWS>>) {
  const { data, error } = useQuery({
    queryKey: [PREVIEWS, body],
    queryFn: () => api("POST", PREVIEWS, { body }).catch(throwWithFieldNames),
    placeholderData: keepPreviousData,
  });
  if (!data) return <Failure error={error} />;
  return (
    <div className="stack reach-preview">
      <Notice tone="info">{data.sentence}</Notice>
      {data.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
    </div>
  );
}

/** The same, for whoever is let in to a bot. Without `person`, that is a new member or a group. */
export function BotReach({ channel, person }: { channel: string; person?: ListedPerson }) {
  const listed = useChannels().data?.channels.find(({ name }) => name === channel);
  if (!listed) return null;
  if (person?.role === "owner")
    return (
      <Notice tone="warn">
        Whoever has this account will write as {person.name}, who is an owner, and get at their conversations, notes and
        files. Choose this only for their own account.
      </Notice>
    );
  if (!listed.agent)
    return (
      <Notice tone="warn">
        No agent answers {channel}. A session that you attach sees everyone’s messages there, and lends them all that it
        can reach.
      </Notice>
    );
  return <ReachPreview agents={[listed.agent]} sharedTags={person?.sharedTags ?? []} />;
}
