import "./shell.css";
import { Outlet } from "@tanstack/react-router";
import { Activity, useState } from "react";
import { useApi } from "../api/hooks.ts";
import { AGENT } from "../api/query-client.ts";
import { Button } from "../ui/button.tsx";
import { Failure } from "../ui/status.tsx";
import { Navigation } from "./navigation.tsx";
import { SignIn } from "./sign-in.tsx";

/** The frame around every page, which only a signed-in browser gets to see. */
export function Shell() {
  const { data: session, error, refetch } = useApi(AGENT);
  const [wasSignedIn, setWasSignedIn] = useState(false);
  if (session?.signedIn && !wasSignedIn) setWasSignedIn(true);

  if (!session) {
    return (
      error && (
        <main className="sign-in card stack">
          <h1>Tandem</h1>
          <Failure error={error} />
          <Button onClick={() => refetch()}>Try again</Button>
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
      {!session.signedIn && <SignIn {...session} ended={wasSignedIn} />}
      {/* Hidden, the pages stop reading and keep what was typed into them. */}
      {wasSignedIn && (
        <Activity mode={session.signedIn ? "visible" : "hidden"}>
          <div className="shell">
            <Button className="skip" onClick={() => document.getElementById("page")?.focus()}>
              Skip to the page
            </Button>
            <Navigation />
            <main id="page" tabIndex={-1}>
              <Outlet />
            </main>
          </div>
        </Activity>
      )}
    </div>
  );
}
