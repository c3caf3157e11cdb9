import { OutboxProvider } from "../pages/chat/outbox/provider.tsx";
import { forget, useRemembered } from "./remembered.ts";
import "./shell.css";
import { Outlet } from "@tanstack/react-router";
import { Activity, useEffect, useState } from "react";
import { useApi } from "../api/hooks.ts";
import { AGENT } from "../api/query-client.ts";
import { ME, MemberContext, PersonContext } from "../api/viewer.ts";
import { Button } from "../ui/button.tsx";
import { Failure } from "../ui/status.tsx";
import { Navigation } from "./navigation.tsx";
import { OthersLink } from "./others-link.tsx";
import { rememberRole, SignIn } from "./sign-in.tsx";

/** How soon a member's page follows a change to their agents, or their removal. */
const MEMBER_REFRESH_MS = 15_000;

/** The frame around every page, which only a signed-in browser gets to see. */
export function Shell() {
  const asked = useApi(AGENT);
  const { error, refetch } = asked;
  const session = useRemembered("session", asked);
  const role = session?.role;
  const me = useApi(ME, { enabled: role === "member", refetchInterval: MEMBER_REFRESH_MS });
  const self = useRemembered("me", me);
  const member = self?.person.role === "member" ? self : undefined;
  const viewer = role === "member" ? member?.person.id : session?.person;
  const [firstViewer, setFirstViewer] = useState<string>();
  if (viewer && !firstViewer) setFirstViewer(viewer);

  // What one person's pages have read must not be shown to the next who signs in.
  const isAnother = role !== undefined && firstViewer !== undefined && viewer !== firstViewer;
  useEffect(() => {
    if (role) rememberRole(role);
    else if (session) forget("me");
    if (isAnother) location.reload();
  }, [session, role, isAnother]);

  if (!session || (role && !viewer)) {
    const failure = error ?? me.error;
    return (
      failure && (
        <main className="sign-in card stack">
          <h1>Tandem</h1>
          <Failure error={failure} />
          <Button onClick={() => (session ? me.refetch() : refetch())}>Try again</Button>
        </main>
      )
    );
  }
  return (
    <div className="frame">
      {session.demo && (
        <aside className="demo-banner" aria-label="Demo">
          <strong>Demo.</strong> Replies come from a script, not from Claude, and cost nothing. Say hello for a tour.
        </aside>
      )}
      {!session.signedIn && <SignIn {...session} ended={firstViewer !== undefined} />}
      {/* Hidden, the pages stop reading and keep what was typed into them. */}
      {firstViewer && !isAnother && (
        <Activity mode={session.signedIn ? "visible" : "hidden"}>
          <PersonContext value={firstViewer}>
            <MemberContext value={member}>
              <OutboxProvider>
                <div className="shell">
                  <Button className="skip" onClick={() => document.getElementById("page")?.focus()}>
                    Skip to the page
                  </Button>
                  <Navigation />
                  <main id="page" tabIndex={-1}>
                    <Outlet />
                  </main>
                  <OthersLink />
                </div>
              </OutboxProvider>
            </MemberContext>
          </PersonContext>
        </Activity>
      )}
    </div>
  );
}
