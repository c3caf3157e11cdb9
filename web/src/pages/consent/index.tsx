import { useMutation } from "@tanstack/react-query";
import { useParams } from "@tanstack/react-router";
import { useState } from "react";
import type { ConsentRequest } from "../../../../src/http/oauth/shapes.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Check } from "../../ui/form.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Failure, Loaded, Notice } from "../../ui/status.tsx";
import { useChannels } from "../agents/queries.ts";
import { SCOPES } from "../config/scopes.ts";

const REQUEST = "/oauth/consent/{id}/request";

const LOOPBACK = ["127.0.0.1", "localhost", "[::1]"];

/** Where the owner answers a program that asks to sign in through OAuth. */
export function ConsentPage() {
  const { id = "" } = useParams({ strict: false });
  return (
    <Page title="Let a program in?">
      <Loaded query={useApi(REQUEST, { path: { id } })}>{(request) => <Question {...request} id={id} />}</Loaded>
    </Page>
  );
}

function Question({ name, redirectUri, channel, scopes, id }: ConsentRequest & { id: string }) {
  const [granted, setGranted] = useState(scopes);
  const channels = useChannels().data?.channels;
  const { protocol, hostname } = new URL(redirectUri);
  const isApp = !/^https?:$/.test(protocol);
  const decide = useMutation({
    mutationFn: (chosen: string[]) => api("POST", REQUEST, { path: { id }, body: { scopes: chosen } }),
    onSuccess: ({ next }) => location.assign(next),
  });
  const busy = decide.isPending || decide.isSuccess;

  return (
    <Card title={name}>
      <p>
        It asks for {channel ? "the channel " : "your "}
        <strong>{channel ?? "vault"}</strong>, and for nothing else.
      </p>
      {channel && channels?.every((one) => one.name !== channel) && (
        <Notice tone="warn">There is no channel of that name yet. Check the address that you gave the program.</Notice>
      )}
      <fieldset className="group">
        <legend>It may</legend>
        {scopes.map((scope, at) => (
          <Check
            key={scope}
            checked={granted.includes(scope)}
            // No program can connect without the first, which is for reading.
            disabled={at === 0}
            onChange={({ target }) => setGranted(target.checked ? scopes : scopes.slice(0, at))}
          >
            {SCOPES[scope]} <code className="soft">{scope}</code>
          </Check>
        ))}
      </fieldset>
      {granted.includes("vault:default:write") && (
        <p className="soft">A note can be a message, so it could also write to your agents.</p>
      )}
      {isApp || LOOPBACK.includes(hostname) ? (
        <p className="soft">
          Access goes to{" "}
          {isApp ? `the app on this device that opens ${protocol}// links` : `a program on this computer (${hostname})`}
          . It chose its own name, so allow it only if you started it just now.
        </p>
      ) : (
        <Notice tone="warn">
          Access goes to <strong>{hostname}</strong>, which is not this computer. Allow it only if you trust that site.
        </Notice>
      )}
      {isApp && decide.isSuccess && <Notice>Your answer is on its way to the app. You can close this page.</Notice>}
      <Failure error={decide.error} />
      <div className="row">
        <Button variant="primary" busy={busy} onClick={() => decide.mutate(granted)}>
          Allow
        </Button>
        <Button busy={busy} onClick={() => decide.mutate([])}>
          Deny
        </Button>
      </div>
    </Card>
  );
}
